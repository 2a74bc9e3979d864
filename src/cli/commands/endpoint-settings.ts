import { InvalidArgumentError, type Command } from 'commander';
import type { Input } from '../../client/index.ts';
import type { CommonFlags } from '../api-command.ts';
import { count, json, names, rate } from '../arguments.ts';

type Settings = Input<'updateEndpoint'>;

export interface SettingsFlags extends CommonFlags {
  description?: string;
  events?: string[];
  livemode?: boolean;
  header?: Settings['headers'];
  secret?: string;
  policy?: Settings['policy'];
  maxInFlight?: number;
  rateLimit?: number | typeof NONE;
  ordered?: boolean;
  filter?: unknown;
  legacySignature?: Settings['legacy_signature'] | typeof NONE;
}

const NONE = 'none';

/** Commander cannot hold a null, so `none` stands for it until the request is made. */
const orNone =
  (parse: (text: string) => unknown) =>
  (text: string): unknown =>
    text === NONE ? NONE : parse(text);
const noneAsNull = <Value>(value: Value | typeof NONE): Value | null => (value === NONE ? null : value);

function header(text: string, earlier: Settings['headers']): Settings['headers'] {
  const [, name, value] = /^([^:]+):(.*)$/s.exec(text) ?? [];
  if (name === undefined) throw new InvalidArgumentError('Expected "Name: value", or "Name:" to remove it.');
  return { ...earlier, [name.trim()]: value?.trim() || null };
}

export function withSettingsOptions(command: Command): Command {
  return command
    .option('--description <text>', 'a note on what it is for')
    .option('--events <types>', 'the types it gets, such as order.created,invoice.*', names)
    .option('--livemode', 'it gets live events, as a new endpoint does')
    .option('--no-livemode', 'it gets events that are not live')
    .option('--header <header>', '"Name: value" to send, or "Name:" to stop; repeatable', header)
    .option('--secret <secret>', 'a signing secret of your own')
    .option('--policy <policy>', 'a preset, or JSON with overrides such as {"body":"data"}', (text) =>
      text.trimStart().startsWith('{') ? json(text) : text,
    )
    .option('--max-in-flight <count>', 'the most requests that one worker has open to it', count)
    .option('--rate-limit <rate>', 'the most requests a second, or "none"', orNone(rate))
    .option('--ordered', 'send the events of one ordering key one at a time, in order')
    .option('--no-ordered', 'send in any order, as a new endpoint does')
    .option('--filter <json>', 'only events whose data matches this query, or "none"', orNone(json))
    .option('--legacy-signature <json>', 'an old HMAC header to send as well, or "none"', orNone(json));
}

export function settingsOf(flags: SettingsFlags): Omit<Input<'createEndpoint'>, 'url'> {
  return {
    description: flags.description,
    subscribed_events: flags.events,
    livemode: flags.livemode,
    headers: flags.header,
    secret: flags.secret,
    policy: flags.policy,
    max_in_flight: flags.maxInFlight,
    rate_limit: noneAsNull(flags.rateLimit),
    ordered: flags.ordered,
    filter: noneAsNull(flags.filter),
    legacy_signature: noneAsNull(flags.legacySignature),
  };
}
