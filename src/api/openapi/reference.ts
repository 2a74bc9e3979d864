import { readFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import type Router from '@koa/router';
import { describeApi } from './document.ts';

/** The viewer sets inline styles. Its only script, and everything that it fetches, is from this server. */
const CONTENT_SECURITY_POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'unsafe-inline'",
  "connect-src 'self'",
  'img-src data:',
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
].join('; ');

/** Its links are relative, so that it also works under a proxy's path. */
const PAGE = `<!doctype html>
<html lang="en">
  <head>
    <meta charset="utf-8">
    <meta name="viewport" content="width=device-width, initial-scale=1">
    <title>Steadyhook API</title>
    <link rel="icon" href="data:,">
    <style>
      html, body { height: 100%; margin: 0 }
      rapi-doc::part(section-main-content) { padding: 1rem 3vw }
    </style>
    <script type="module" src="docs/viewer.js"></script>
  </head>
  <body>
    <rapi-doc
      spec-url="api/v1/openapi.json"
      render-style="focused"
      color-scheme="system"
      theme="#2f6fde"
      default-schema-tab="schema"
      show-method-in-nav-bar="as-colored-text"
      nav-item-overflow="wrap"
      show-header="false"
      allow-server-selection="false"
      allow-spec-file-download="true"
    ></rapi-doc>
  </body>
</html>
`;

/** The OpenAPI document and a page for browsing it. Neither holds any data, so neither needs a key. */
export function serveReference(router: Router, publicUrl: string): void {
  let document: string | undefined;
  router.get('/api/v1/openapi.json', (http) => {
    http.type = 'json';
    http.body = document ??= JSON.stringify(describeApi(publicUrl));
  });
  router.get('/docs', (http) => {
    if (http.path.endsWith('/')) return http.redirect('../docs');
    http.set('Content-Security-Policy', CONTENT_SECURITY_POLICY);
    http.body = PAGE;
  });
  router.get('/docs/viewer.js', async (http) => {
    http.type = 'js';
    http.set('Cache-Control', 'max-age=3600');
    http.body = await readFile(createRequire(import.meta.url).resolve('rapidoc'));
  });
}
