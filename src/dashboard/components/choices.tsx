import type { VNode } from 'preact';

interface ChoicesProps<Value> {
  label: string;
  options: [value: Value, label: string][];
  value: Value;
  onChange: (value: Value) => void;
}

export function Choices<Value extends string>({
  label,
  options,
  value,
  onChange,
}: ChoicesProps<Value>): VNode {
  return (
    <div class="choices" role="group" aria-label={label}>
      {options.map(([option, words]) => (
        <button key={option} type="button" aria-pressed={option === value} onClick={() => onChange(option)}>
          {words}
        </button>
      ))}
    </div>
  );
}
