import { signal } from '@preact/signals';
import type { VNode } from 'preact';
import { SECOND } from '../../domain/time.ts';

const message = signal('');
let timer: ReturnType<typeof setTimeout> | undefined;

export function toast(text: string): void {
  message.value = text;
  clearTimeout(timer);
  timer = setTimeout(() => (message.value = ''), Math.max(3 * SECOND, text.length * 70));
}

export function Toast(): VNode {
  return (
    <div class="toast" role="status">
      {message.value && <p>{message.value}</p>}
    </div>
  );
}
