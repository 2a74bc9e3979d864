import { readdir, readFile } from 'node:fs/promises';
import { extname } from 'node:path';
import { gzipSync } from 'node:zlib';
import type Router from '@koa/router';
import type { Context } from 'koa';
import { Problem } from '../domain/problem.ts';

const FOLDER = new URL('../dashboard/', import.meta.url);

/** The pages show what publishers and receivers wrote, so nothing but their own files may run or load. */
const HEADERS = {
  'Content-Security-Policy': [
    "default-src 'none'",
    ...['script', 'style', 'img', 'font', 'connect'].map((kind) => `${kind}-src 'self'`),
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
  ].join('; '),
  'Referrer-Policy': 'no-referrer',
  'X-Content-Type-Options': 'nosniff',
  Vary: 'Accept-Encoding',
};

type Files = Map<string, { plain: Buffer; gzipped: Buffer }>;

async function readFiles(): Promise<Files> {
  const assets = await readdir(new URL('assets/', FOLDER));
  const files: Files = new Map();
  for (const path of ['index.html', ...assets.map((name) => `assets/${name}`)]) {
    const plain = await readFile(new URL(path, FOLDER));
    files.set(path, { plain, gzipped: gzipSync(plain) });
  }
  return files;
}

/** Serves the built dashboard from memory, so that no request ever names a file on disk. */
export function serveDashboard(router: Router): void {
  let files: Files | undefined;

  async function send(http: Context, path: string, caching: string): Promise<void> {
    files ??= await readFiles();
    const file = files.get(path);
    if (!file) throw new Problem('NOT_FOUND', 'The dashboard has no such file. Reload the page.');
    const gzip = http.acceptsEncodings('gzip') === 'gzip';
    http.set({ ...HEADERS, 'Cache-Control': caching, ...(gzip && { 'Content-Encoding': 'gzip' }) });
    http.type = extname(path);
    http.body = gzip ? file.gzipped : file.plain;
  }

  router.get('/', (http) => send(http, 'index.html', 'no-cache'));
  // An asset's name changes with its content.
  router.get('/assets/:name', (http) =>
    send(http, `assets/${http.params.name}`, 'max-age=31536000, immutable'),
  );
}
