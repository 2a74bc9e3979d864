import { signal } from '@preact/signals';
import type { VNode } from 'preact';
import { useId, useLayoutEffect, useRef } from 'preact/hooks';
import { Form, type FormProps } from './form.tsx';
import type { Parent } from './layout.tsx';

const shown = signal<VNode | null>(null);

/** A dialog lives outside its page, so a live update that removes its button leaves it open. */
export function openDialog(dialog: VNode): void {
  shown.value = dialog;
}

export function closeDialog(): void {
  document.querySelector('dialog')?.close();
  shown.value = null;
}

export const OpenDialog = (): VNode | null => shown.value;

export function Dialog({ title, children }: Parent & { title: string }): VNode {
  const id = useId();
  const element = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => element.current?.showModal(), []);
  return (
    <dialog ref={element} aria-labelledby={id} onCancel={closeDialog}>
      <div class="stack">
        <h2 id={id}>{title}</h2>
        {children}
      </div>
    </dialog>
  );
}

export function CloseButton({ children = 'Close' }: Parent): VNode {
  return (
    <button type="button" onClick={closeDialog}>
      {children}
    </button>
  );
}

/** Asks before acting, and closes once the action has worked. */
export function FormDialog({ title, onSubmit, ...form }: FormProps & { title: string }): VNode {
  return (
    <Dialog title={title}>
      <Form {...form} cancel={<CloseButton />} onSubmit={(values) => onSubmit(values).then(closeDialog)} />
    </Dialog>
  );
}
