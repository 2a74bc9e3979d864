import { Copy } from 'lucide-preact';
import type { VNode } from 'preact';
import { toast } from './toast.tsx';

interface CopyProps {
  /** What the text is, as in "the secret". */
  name: string;
  text: string;
}

/** Browsers offer the clipboard only over HTTPS and on localhost. */
export function CopyButton({ name, text }: CopyProps): VNode | null {
  if (!isSecureContext) return null;
  const copy = (): void =>
    void navigator.clipboard.writeText(text).then(
      () => toast(`Copied ${name}.`),
      () => toast('The browser refused to copy. Select the text and copy it by hand.'),
    );
  return (
    <button type="button" class="quiet" aria-label={`Copy ${name}`} title={`Copy ${name}`} onClick={copy}>
      <Copy />
    </button>
  );
}

export function Copyable({ name, text }: CopyProps): VNode {
  return (
    <div class="copyable">
      <code>{text}</code>
      <CopyButton name={name} text={text} />
    </div>
  );
}
