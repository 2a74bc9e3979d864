import { createRequire } from 'node:module';

export const VERSION = (createRequire(import.meta.url)('steadyhook/package.json') as { version: string })
  .version;
