import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterFile } from '../support/cleanup.ts';
import { CLI, run } from '../support/process.js';

export function scratchFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'steadyhook-cli-'));
  afterFile(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

export function fileOf(content) {
  const path = join(scratchFolder(), 'events.jsonl');
  writeFileSync(path, content);
  return path;
}

/** Starts a command. Its folders are empty ones, so it never finds the developer's own server. */
export function launch(args, { home = scratchFolder(), env = {} } = {}) {
  const running = run(process.execPath, [CLI, ...args], { cwd: home, env: { XDG_STATE_HOME: home, ...env } });
  afterFile(() => running.kill('SIGKILL'));
  return running;
}

export async function finished(running) {
  const code = await running.exited;
  return { code, stdout: running.stdout, stderr: running.stderr };
}

/** The command line, for the tenant of `api`. `json` insists on success. */
export function cliFor(api, url = api.url) {
  const env = { STEADYHOOK_URL: url, STEADYHOOK_API_KEY: api.key };
  const start = (...args) => launch([...args, '--tenant', api.tenant], { env });
  const cli = (...args) => finished(start(...args));
  async function json(...args) {
    const { code, stdout, stderr } = await cli(...args, '--json');
    if (code !== 0) throw new Error(`steadyhook ${args.join(' ')} exited with ${code}: ${stderr}`);
    return JSON.parse(stdout);
  }
  return Object.assign(cli, { start, json });
}

export const jsonLines = (text) =>
  text
    .split('\n')
    .slice(0, -1)
    .map((line) => JSON.parse(line));
