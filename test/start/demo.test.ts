import { readdirSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { afterFile } from '../support/cleanup.ts';
import { run } from '../support/process.js';
import { tempDir } from './embedded.ts';

test("the demo shows retries and a replay, ignores the user's settings, and leaves no data", async () => {
  const env = { TMPDIR: tempDir(), STEADYHOOK_ROLE: 'api', STEADYHOOK_MONGODB_URL: 'not for the demo' };
  const demo = run('npm', ['run', 'demo', '--silent', '--ignore-scripts'], { env });
  afterFile(() => demo.kill());
  expect(await demo.exited).toBe(0);
  expect(demo.stdout.match(/(?<=signature verified +answered )\d+/g)).toEqual([
    '503',
    '503',
    '200',
    '400',
    '200',
  ]);
  expect(readdirSync(env.TMPDIR).filter((name) => name.startsWith('steadyhook'))).toEqual([]);
}, 120_000);
