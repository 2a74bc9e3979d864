import { rmSync } from 'node:fs';

export default async function teardown() {
  const { dataDir, engines, server } = globalThis.suite;
  await server.kill('SIGKILL');
  await engines.stop();
  rmSync(dataDir, { recursive: true, force: true });
  const faults = server.stderr.split('\n').filter((line) => line.includes('"level":"error"'));
  if (faults.length > 0) throw new Error(`Steadyhook logged errors:\n${faults.join('\n')}`);
}
