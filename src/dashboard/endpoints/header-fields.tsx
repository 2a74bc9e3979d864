import { Plus, X } from 'lucide-preact';
import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { Values } from '../components/form.tsx';

type Headers = Record<string, string>;

/** Headers merge, so each that has left the form is named with a null. */
export function headersChange(values: Values, current: Headers): Record<string, string | null> {
  const kept = Object.entries(values)
    .filter(([field, name]) => field.startsWith('header-name-') && name)
    .map(([field, name = '']) => [name.trim(), values[field.replace('name', 'value')] ?? ''] as const);
  const names = new Set(kept.map(([name]) => name.toLowerCase()));
  const removed = Object.keys(current).filter((name) => !names.has(name.toLowerCase()));
  return Object.fromEntries([...removed.map((name) => [name, null] as const), ...kept]);
}

export function HeaderFields({ current }: { current: Headers }): VNode {
  const [rows, setRows] = useState(
    Object.entries(current).map(([name, value], key) => ({ key, name, value })),
  );
  const add = (): void => setRows([...rows, { key: (rows.at(-1)?.key ?? 0) + 1, name: '', value: '' }]);
  return (
    <div class="field" role="group" aria-label="Custom headers">
      <strong>Custom headers</strong>
      {rows.map(({ key, name, value }) => (
        <div class="header-row" key={key}>
          <input
            aria-label="Header name"
            placeholder="Name"
            name={`header-name-${key}`}
            defaultValue={name}
          />
          <input
            aria-label="Header value"
            placeholder="Value"
            name={`header-value-${key}`}
            defaultValue={value}
            autocomplete="off"
          />
          <button
            type="button"
            class="quiet"
            aria-label="Remove header"
            onClick={() => setRows(rows.filter((row) => row.key !== key))}
          >
            <X />
          </button>
        </div>
      ))}
      <small class="muted">A saved value is never shown again. Leave *** to keep it.</small>
      <div>
        <button type="button" onClick={add}>
          <Plus /> Add header
        </button>
      </div>
    </div>
  );
}
