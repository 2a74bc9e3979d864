import { execFile } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { chromium, type Browser } from 'playwright-core';
import which from 'which';
import { CLI } from '../contenders.ts';
import { API_KEY } from '../instrument/api.ts';
import { now } from '../instrument/ledger.ts';
import { milliseconds, percentile, type Figures } from '../instrument/measure.ts';
import type { Stream } from '../instrument/stream.ts';

const TRIES = 3;
const QUIET_MS = 400;

async function medians(
  kind: string,
  timers: [name: string, time: () => Promise<number>][],
): Promise<Figures> {
  const figures: Figures = {};
  for (const [name, time] of timers) {
    const times = [];
    while (times.length < TRIES) times.push(await time());
    figures[`ms (${kind} ${name})`] = percentile(times, 0.5);
  }
  return figures;
}

/** From opening the address, with an empty cache, to the last answer that the page asked for. */
async function timePage(browser: Browser, url: string, fragment: string): Promise<number> {
  const page = await browser.newPage();
  const session = JSON.stringify({ key: API_KEY, fromLink: false });
  await page.addInitScript(`sessionStorage.setItem('steadyhook ${url}/', '${session}')`);
  const began = now();
  let [open, lastAt] = [0, began];
  page.on('request', () => open++);
  page.on('requestfinished', () => ([open, lastAt] = [open - 1, now()]));
  page.on('requestfailed', () => open--);
  await page.goto(`${url}/#${fragment}`);
  await page.getByRole('navigation').waitFor();
  while (open > 0 || now() - lastAt < QUIET_MS) await sleep(20);
  await page.close();
  return lastAt - began;
}

/** The dashboard's pages and the commands, over whatever the sender has stored. */
export async function timeInterfaces({ api, endpointIds }: Stream): Promise<Figures> {
  const [endpoint] = endpointIds as [string];
  const { data } = await api.call<{ data: [{ id: string }] }>('GET', '/webhook-deliveries?limit=1');
  const env = { ...process.env, STEADYHOOK_URL: api.url, STEADYHOOK_API_KEY: API_KEY };
  const commands = {
    endpoints: ['endpoints'],
    deliveries: ['deliveries'],
    'dead letters': ['deliveries', '--status', 'dead_letter'],
    'replay dry run': ['replay', endpoint, '--since', '1d', '--dry-run'],
    publish: ['publish', 'never.subscribed', '{}'],
  };
  const commandFigures = await medians(
    'command',
    Object.entries(commands).map(([name, args]) => [
      name,
      () => milliseconds(() => promisify(execFile)(process.execPath, [CLI, ...args], { env })),
    ]),
  );

  const pages = {
    overview: '/',
    endpoints: '/endpoints',
    endpoint: `/endpoints/${endpoint}`,
    deliveries: '/deliveries',
    held: '/deliveries?status=held',
    delivery: `/deliveries/${data[0].id}`,
  };
  const executablePath = process.env.CHROMIUM ?? (await which('chromium'));
  const browser = await chromium.launch({
    executablePath,
    args: ['--disable-gpu', '--disable-quic', '--disable-background-networking'],
  });
  try {
    const pageFigures = await medians(
      'page',
      Object.entries(pages).map(([name, fragment]) => [name, () => timePage(browser, api.url, fragment)]),
    );
    return { ...commandFigures, ...pageFigures };
  } finally {
    await browser.close();
  }
}
