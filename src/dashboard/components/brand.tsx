import type { VNode } from 'preact';
import logo from '../logo.svg';

export function Brand(): VNode {
  return (
    <span class="brand">
      <img src={new URL(logo, import.meta.url).href} alt="" width={26} height={26} />
      Steadyhook
    </span>
  );
}
