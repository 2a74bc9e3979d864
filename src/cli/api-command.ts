import { Command } from 'commander';
import { id } from './arguments.ts';
import type { ServerFlags } from './connect.ts';
import { asFailure, EXIT } from './failure.ts';
import { tell } from './output.ts';

export interface CommonFlags extends ServerFlags {
  json?: boolean;
}

/** A command that talks to a server. Its subcommands share these options. */
export function apiCommand(name: string, description: string): Command {
  return new Command(name)
    .description(description)
    .option('--tenant <name>', 'act for this tenant alone')
    .option('--json', 'print JSON')
    .option('--url <url>', 'the server, if not the local one (env: STEADYHOOK_URL)')
    .option('--data-dir <path>', "the local server's data folder (env: STEADYHOOK_DATA_DIR)")
    .configureHelp({ showGlobalOptions: true })
    .exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? 0 : EXIT.usage));
}

/** Makes subcommands whose one argument is the id of such a thing. */
export function subcommandsFor(
  parent: Command,
  thing: string,
): (name: string, description: string) => Command {
  return (name, description) => parent.command(name).description(description).argument('<id>', thing, id);
}

/** Makes a command's action: it gets the flags, then the arguments, and its failures become exit codes. */
export function action<Flags extends CommonFlags = CommonFlags>(
  run: (flags: Flags, ...args: string[]) => Promise<void>,
): (this: Command) => Promise<void> {
  return async function () {
    // A reader such as `head` has seen enough.
    process.stdout.on('error', (error: NodeJS.ErrnoException) => {
      if (error.code !== 'EPIPE') throw error;
      process.exit();
    });
    try {
      await run(this.optsWithGlobals<Flags>(), ...(this.processedArgs as string[]));
    } catch (error) {
      const { message, exitCode } = asFailure(error);
      tell(`steadyhook: ${message}`);
      process.exitCode = exitCode;
    }
  };
}
