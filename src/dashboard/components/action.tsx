import { useMutation } from '@tanstack/preact-query';
import type { ButtonHTMLAttributes, VNode } from 'preact';
import { explain } from '../api.ts';
import { toast } from './toast.tsx';

/** A button that calls the API. While busy it is not `disabled`, which would drop the keyboard's focus. */
export function Action({ run, ...button }: ButtonHTMLAttributes & { run: () => Promise<unknown> }): VNode {
  const { mutate, isPending } = useMutation({ mutationFn: run, onError: (error) => toast(explain(error)) });
  return <button type="button" aria-disabled={isPending} onClick={() => isPending || mutate()} {...button} />;
}
