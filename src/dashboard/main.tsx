import { QueryClientProvider } from '@tanstack/preact-query';
import { render } from 'preact';
import { queries } from './api.ts';
import { App } from './app.tsx';
import { takeLinkKey } from './session.ts';
import './styles/index.css';

addEventListener('hashchange', takeLinkKey);

if (!takeLinkKey()) {
  render(
    <QueryClientProvider client={queries}>
      <App />
    </QueryClientProvider>,
    document.body,
  );
}
