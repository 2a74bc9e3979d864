import type { Command } from 'commander';
import { action, apiCommand, subcommandsFor, type CommonFlags } from '../api-command.ts';
import { connect } from '../connect.ts';
import { usage } from '../failure.ts';
import { printJsonText, report } from '../output.ts';

async function show(flags: CommonFlags, eventId: string): Promise<void> {
  printJsonText(await connect(flags).getEventText(eventId));
}

async function erase(flags: CommonFlags & { yes?: boolean }, eventId: string): Promise<void> {
  if (!flags.yes)
    throw usage("This erases the event's payload, attachments and replies for good. Add --yes to go ahead.");
  await connect(flags).eraseEvent(eventId);
  report(flags, { id: eventId, erased: true }, `Erased ${eventId}.`);
}

export function eventsCommand(): Command {
  const events = apiCommand('events', 'read or erase an event');
  const forOne = subcommandsFor(events, 'the event');
  forOne('show', 'print it as JSON, with its data as published').action(action(show));
  forOne('erase', 'erase it for good, and cancel its unfinished deliveries')
    .option('--yes', 'confirm')
    .action(action(erase));
  return events;
}
