// Bundling at build time keeps webpack out of every start. This is the build's last step.
import { writeFile } from 'node:fs/promises';
import { fileURLToPath } from 'node:url';
import { bundleWorkflowCode, DefaultLogger } from '@temporalio/worker';

const folder = new URL('../dist/workflows/', import.meta.url);
const workflowsPath = fileURLToPath(new URL('index.js', folder));
const { code } = await bundleWorkflowCode({
  workflowsPath,
  // Evaluated once and not for every workflow. That is safe while no workflow module holds state.
  preloadModules: [workflowsPath],
  logger: new DefaultLogger('WARN'),
});
await writeFile(new URL('bundle.js', folder), code);
