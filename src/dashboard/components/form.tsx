import { useMutation } from '@tanstack/preact-query';
import { createContext, type ComponentChildren, type InputHTMLAttributes, type VNode } from 'preact';
import { useContext, useEffect, useId, useRef } from 'preact/hooks';
import { explain, fieldAtFault } from '../api.ts';
import type { Parent } from './layout.tsx';
import { Notice } from './states.tsx';

/** A form's values by name. A box that is not ticked has none. */
export type Values = Partial<Record<string, string>>;

export const valuesOf = (form: HTMLFormElement): Values => Object.fromEntries(new FormData(form)) as Values;

const FaultyField = createContext<string | undefined>(undefined);

export interface FormProps extends Parent {
  submit: string;
  onSubmit: (values: Values) => Promise<unknown>;
  danger?: boolean;
  cancel?: ComponentChildren;
}

/** The API judges the values. The form shows its answer, and marks the field that it names. */
export function Form({ submit, onSubmit, danger, cancel, children }: FormProps): VNode {
  const { mutate, error, isPending } = useMutation({ mutationFn: onSubmit });
  return (
    <form
      class="stack"
      onSubmit={(event) => {
        event.preventDefault();
        if (!isPending) mutate(valuesOf(event.currentTarget));
      }}
    >
      <FaultyField value={fieldAtFault(error)}>{children}</FaultyField>
      {error && <Notice tone="bad">{explain(error)}</Notice>}
      <div class="row end">
        {cancel}
        <button class={danger ? 'danger' : 'primary'} aria-disabled={isPending}>
          {submit}
        </button>
      </div>
    </form>
  );
}

interface FieldProps {
  label: string;
  /** As the API names the field. */
  name: string;
  hint?: string;
}

interface Wiring {
  id: string;
  name: string;
  'aria-invalid': boolean;
  'aria-describedby': string | undefined;
}

function Field({ label, name, hint, control }: FieldProps & { control: (wiring: Wiring) => VNode }): VNode {
  const id = useId();
  const faulty = useContext(FaultyField);
  const invalid = `${faulty}.`.startsWith(`${name}.`);
  const box = useRef<HTMLDivElement>(null);
  useEffect(() => {
    if (invalid) box.current?.closest('details')?.setAttribute('open', '');
  }, [invalid]);
  return (
    <div class="field" ref={box}>
      <label for={id}>{label}</label>
      {control({ id, name, 'aria-invalid': invalid, 'aria-describedby': hint && `${id}-hint` })}
      {hint && (
        <small class="muted" id={`${id}-hint`}>
          {hint}
        </small>
      )}
    </div>
  );
}

export function Input({ label, name, hint, ...rest }: FieldProps & InputHTMLAttributes): VNode {
  const control = (wiring: Wiring): VNode => (
    <input autocomplete="off" spellcheck={false} {...wiring} {...rest} />
  );
  return <Field label={label} name={name} hint={hint} control={control} />;
}

export function TextArea({
  initial,
  example,
  ...field
}: FieldProps & { initial: string; example: string }): VNode {
  const control = (wiring: Wiring): VNode => (
    <textarea rows={3} spellcheck={false} defaultValue={initial} placeholder={example} {...wiring} />
  );
  return <Field {...field} control={control} />;
}

interface SelectProps extends FieldProps {
  options: [value: string, label: string][];
  initial?: string;
  onChange?: (value: string) => void;
}

export function Select({ options, initial, onChange, ...field }: SelectProps): VNode {
  const control = (wiring: Wiring): VNode => (
    <select {...wiring} onChange={(event) => onChange?.(event.currentTarget.value)}>
      {options.map(([value, words]) => (
        <option key={value} value={value} selected={value === initial}>
          {words}
        </option>
      ))}
    </select>
  );
  return <Field {...field} control={control} />;
}
