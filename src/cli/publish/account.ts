import { counted, print, printJson, tell } from '../output.ts';

/** What became of a file's lines. They are settled strictly in order, so a few numbers say it all. */
export interface Account {
  published: number;
  deliveries: number;
  /** Published, but their data fails their type's schema. */
  warned: number;
  badLines: number[];
  /** Every line before this one was published, or is blank, bad or before --from-line. */
  nextLine: number;
  /** The last line of a batch that was sent and got no clear answer. */
  unknownThrough: number | null;
  /** Whether the whole input was settled. */
  complete: boolean;
  key: string;
}

export function openAccount(key: string, nextLine: number): Account {
  const counts = { published: 0, deliveries: 0, warned: 0 };
  return { ...counts, badLines: [], nextLine, unknownThrough: null, complete: false, key };
}

/** 3, 5, 6, 7 as "3, 5-7". */
function ranges(numbers: number[]): string {
  return numbers
    .map((number, at) => {
      if (numbers[at - 1] !== number - 1) return `, ${number}`;
      return numbers[at + 1] === number + 1 ? '' : `-${number}`;
    })
    .join('')
    .slice(2);
}

const quoted = (text: string): string =>
  /^[\w.:-]+$/.test(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`;

export function printAccount(account: Account, json: boolean | undefined): void {
  const { published, deliveries, warned, badLines, nextLine, unknownThrough, complete, key } = account;
  const notSentFrom = unknownThrough === null ? nextLine : unknownThrough + 1;
  if (json) {
    return printJson({
      published,
      deliveries,
      schema_warnings: warned,
      bad_lines: badLines,
      unknown_lines: unknownThrough === null ? null : { from: nextLine, to: unknownThrough },
      not_published_from_line: complete ? null : notSentFrom,
      idempotency_key: key,
    });
  }
  print(`Published ${counted(published, 'event')}, with ${counted(deliveries, 'delivery', 'deliveries')}.`);
  if (warned > 0) print(`${counted(warned, 'event')} failed a schema, and will not be sent until it passes.`);
  if (badLines.length > 0)
    print(`Not published: ${counted(badLines.length, 'bad line')} (${ranges(badLines)}).`);
  if (unknownThrough !== null)
    print(`Unknown: lines ${nextLine} to ${unknownThrough} were sent, and may or may not have been stored.`);
  if (!complete) print(`Not published: everything from line ${notSentFrom} on.`);

  if ((published === 0 && unknownThrough === null) || (complete && badLines.length === 0)) return;
  const mend = badLines.length > 0 ? 'mend the bad lines where they are and ' : '';
  const flags = `--idempotency-key ${quoted(key)} --from-line ${badLines[0] ?? nextLine}`;
  tell(`To finish without duplicates, ${mend}run this again with ${flags}`);
}
