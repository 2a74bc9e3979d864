// Bundles the dashboard into dist/src/dashboard: one page, and assets that are named for their content.
import { readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { basename } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

const SOURCE = 'src/dashboard';
const TARGET = 'dist/src/dashboard';

process.chdir(fileURLToPath(new URL('..', import.meta.url)));
await rm(TARGET, { recursive: true, force: true });

const { metafile } = await build({
  entryPoints: [`${SOURCE}/main.tsx`],
  outdir: `${TARGET}/assets`,
  entryNames: '[name]-[hash]',
  loader: { '.svg': 'file', '.woff2': 'file' },
  bundle: true,
  format: 'esm',
  minify: true,
  metafile: true,
  logLevel: 'warning',
});

let page = await readFile(`${SOURCE}/index.html`, 'utf8');
for (const name of Object.keys(metafile.outputs).map((path) => basename(path)))
  page = page.replace(`assets/${name.replace(/-\w+\./, '.')}`, `assets/${name}`);
await writeFile(`${TARGET}/index.html`, page);

// The bundle is a copy of these packages, so their licences go with it.
const packages = new Set(
  Object.keys(metafile.inputs).flatMap((path) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? []),
);
const notices = [...packages].map(async (folder) => {
  const file = (await readdir(folder)).find((name) => /^licen[cs]e/i.test(name));
  return `${folder.split('node_modules/').at(-1)}\n\n${await readFile(`${folder}/${file}`, 'utf8')}`;
});
await writeFile(`${TARGET}/licenses.txt`, (await Promise.all(notices)).join('\n\n'));
