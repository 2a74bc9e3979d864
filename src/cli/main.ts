#!/usr/bin/env node
import { Command } from 'commander';
import { StartupError } from '../support/startup-error.ts';
import { VERSION } from '../support/version.ts';
import { startCommand } from './start.ts';

const program = new Command('steadyhook')
  .description("Sends a platform's webhooks: signed, retried, paused and replayed")
  .version(VERSION)
  .addCommand(startCommand());

try {
  await program.parseAsync();
} catch (error) {
  if (!(error instanceof StartupError)) throw error;
  program.error(`steadyhook: ${error.message}`);
}
