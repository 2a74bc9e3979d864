import { Command } from 'commander';
import type { StartFlags } from '../server/config.ts';
import type { Running } from '../server/server.ts';
import { startOptions } from './start-options.ts';

function banner({ url, temporalUiUrl, keyFile }: Running, { role }: StartFlags): string {
  if (role === 'worker') return `Steadyhook worker is ready. Health: ${url}/readyz`;
  const key = keyFile ? `$(cat '${keyFile.replaceAll("'", `'\\''`)}')` : '$STEADYHOOK_API_KEY';
  return [
    'Steadyhook is ready.',
    '',
    `  API              ${url}/api/v1`,
    ...(temporalUiUrl ? [`  Temporal Web UI  ${temporalUiUrl}`] : []),
    `  Admin key        ${keyFile ? `in the file ${keyFile}` : 'the value of STEADYHOOK_API_KEY'}`,
    '',
    'Publish a first event:',
    '',
    `  curl ${url}/api/v1/events -H "Authorization: Bearer ${key}" -d '{"type":"hello.world","data":{"n":1}}'`,
    '',
  ].join('\n');
}

/** Resolves on the first request to stop. A terminal and npm may each pass on the same Ctrl-C. */
function stopRequested(): Promise<void> {
  return new Promise((resolve) => {
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => resolve());
  });
}

export function startCommand(): Command {
  const command = new Command('start').description(
    'run the API and a worker, and the engines unless outside ones are named',
  );
  for (const option of startOptions()) command.addOption(option);
  return command.action(async (flags: StartFlags) => {
    // Loaded here, so that the other commands start without Temporal and MongoDB.
    const { startServer } = await import('../server/server.ts');
    const stopping = stopRequested();
    const running = await startServer(flags, (line) => console.error(line));
    console.log(banner(running, flags));
    await stopping;
    console.error('Stopping: requests in flight will finish first.');
    await running.stop();
    process.exit(0);
  });
}
