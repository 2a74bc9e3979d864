// Bundling at build time keeps webpack out of every start. This is the build's last step.
import { writeFile } from 'node:fs/promises';
import { fileURLToPath } from 'node:url';
import { bundleWorkflowCode, DefaultLogger } from '@temporalio/worker';

const folder = new URL('../dist/workflows/', import.meta.url);
const { code } = await bundleWorkflowCode({
  workflowsPath: fileURLToPath(new URL('index.js', folder)),
  logger: new DefaultLogger('WARN'),
});
await writeFile(new URL('bundle.js', folder), code);
