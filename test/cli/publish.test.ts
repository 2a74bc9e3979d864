import { expect, test } from '@jest/globals';
import { startProxy } from '../client/proxy.ts';
import { gate } from '../support/receiver.ts';
import { freePort, until } from '../support/process.js';
import { admin, mongodb } from '../support/steadyhook.ts';
import { cliFor, fileOf, finished } from './harness.ts';

const events = mongodb().collection('events');
const stored = async ({ tenant }) =>
  (await events.find({ tenant }).sort({ _id: 1 }).toArray()).map((e) => e.data);
const line = (n) => `{"type":"a","data":{"n":${n}}}`;
const linesOf = (count, make = line) => Array.from({ length: count }, (_, n) => `${make(n + 1)}\n`).join('');
const EXACT = '{"id":9007199254740993, "price":1.10,"name":"é🙂\u2028"}';

test.concurrent('one event arrives byte for byte', async () => {
  const api = admin.newTenant();
  const { receiver } = await api.endpoint();
  const { code, stdout } = await cliFor(api)('publish', 'order.created', EXACT);
  const [{ body, json }] = await receiver.received(1);
  expect([code, stdout]).toEqual([0, `Published ${json.event_id}, with 1 delivery.\n`]);
  expect(body).toContain(EXACT);
});

test.concurrent(
  'bad lines are named by number, the rest published, and a mended file adds only those',
  async () => {
    const api = admin.newTenant();
    const lines = [
      `\ufeff{"type":"a","data":${EXACT}}`,
      '',
      '{"type":"a b","data":{}}',
      '{"type":"a","data":',
      line(5),
      `{"type":"a","data":{"s":"${'x'.repeat(1 << 20)}"}}`,
      '{"type":"a","data":{},"colour":1}',
      Buffer.from('{"type":"a","data":{"s":"é"}}', 'latin1'),
      line(9),
    ];
    const save = () =>
      fileOf(Buffer.concat(lines.flatMap((text) => [Buffer.from(text), Buffer.from('\r\n')])));
    const { code, stdout, stderr } = await cliFor(api)('publish', '--file', save());
    expect(code).toBe(1);
    expect(stdout).toBe('Published 3 events, with 0 deliveries.\nNot published: 5 bad lines (3-4, 6-8).\n');
    expect(stderr).toMatch(
      /^Line 3: type: .*\nLine 4: not one JSON.*\nLine 6: .*1 MiB.*\nLine 7: colour.*\nLine 8: not UTF-8/,
    );
    expect(await stored(api)).toEqual([EXACT, '{"n":5}', '{"n":9}']);

    for (const number of [3, 4, 6, 7, 8]) lines[number - 1] = line(number);
    await cliFor(api).json('publish', '--file', save(), ...stderr.trim().split(' ').slice(-4));
    expect(await stored(api)).toHaveLength(8);
  },
);

test.concurrent(
  'a long file goes in order, in batches within the limits on events and on bytes',
  async () => {
    const api = admin.newTenant();
    const proxy = await startProxy(api.url);
    const large = (n) => `{"n":${n},"s":"${'é'.repeat(500_000)}"}`;
    const file = fileOf(linesOf(1018, (n) => (n <= 1001 ? `{"n":${n}}` : large(n))).trimEnd());
    expect(await cliFor(api, proxy.url).json('publish', 'a', '--file', file)).toMatchObject({
      published: 1018,
    });
    expect(proxy.requests.map(({ body }) => JSON.parse(body).events.length)).toEqual([1000, 17, 1]);
    expect((await stored(api)).map((data) => JSON.parse(data).n)).toEqual(
      Array.from({ length: 1018 }, (_, n) => n + 1),
    );
  },
);

test.concurrent("batches shrink to fit a proxy's lower limit", async () => {
  const api = admin.newTenant();
  const proxy = await startProxy(api.url, ({ body }) => body.length > 500 && { status: 413 });
  await cliFor(api, proxy.url).json('publish', '--file', fileOf(linesOf(20)));
  expect(await stored(api)).toHaveLength(20);
});

test.concurrent('a batch with no answer is reported as unknown, and the rest as not published', async () => {
  const api = admin.newTenant();
  const refusal = { status: 502, headers: { 'retry-after': 3600 } };
  const proxy = await startProxy(api.url, ({ number }) => ({ 2: 'lose the answer', 3: refusal })[number]);
  const file = fileOf(linesOf(2100));
  const { code, stdout, stderr } = await cliFor(api, proxy.url)('publish', '--file', file, '--json');
  expect(code).toBe(1);
  expect(stderr).toContain('502');
  const account = JSON.parse(stdout);
  expect(account).toMatchObject({
    published: 1000,
    unknown_lines: { from: 1001, to: 2000 },
    not_published_from_line: 2001,
  });
  await cliFor(api).json(
    'publish',
    '-f',
    file,
    '--idempotency-key',
    account.idempotency_key,
    '--from-line',
    1001,
  );
  expect(await stored(api)).toHaveLength(2100);
});

test.concurrent('Ctrl-C lets the batch in flight finish, and says where it stopped', async () => {
  const api = admin.newTenant();
  const held = gate();
  const proxy = await startProxy(api.url, held.answer);
  const running = cliFor(api, proxy.url).start('publish', '--file', fileOf(linesOf(1500)));
  await until(() => proxy.requests.length > 0);
  running.child.kill('SIGINT');
  await running.printed('Stopping');
  held.open();
  const { code, stdout } = await finished(running);
  expect(code).toBe(130);
  expect(stdout).toBe(
    'Published 1,000 events, with 0 deliveries.\nNot published: everything from line 1001 on.\n',
  );
  expect(await stored(api)).toHaveLength(1000);
});

test.concurrent('a pipe that stays open has its lines published as they come', async () => {
  const api = admin.newTenant();
  const running = cliFor(api).start('publish', '--file', '-');
  running.child.stdin.write(linesOf(2));
  await until(async () => (await stored(api)).length === 2);
  running.child.stdin.end(line(3));
  expect(await finished(running)).toMatchObject({
    code: 0,
    stdout: 'Published 3 events, with 0 deliveries.\n',
  });
});

test.concurrent('too many bad lines stop it', async () => {
  const api = admin.newTenant();
  const file = fileOf([line(1), '{}', '{}', line(4)].join('\n'));
  const { stdout } = await cliFor(api)('publish', '--file', file, '--max-bad-lines', 1, '--json');
  expect(JSON.parse(stdout)).toMatchObject({ published: 1, bad_lines: [2, 3], not_published_from_line: 4 });
  expect(await stored(api)).toEqual(['{"n":1}']);
});

test.concurrent('a JSON array publishes nothing, though an inner line looks like an event', async () => {
  const api = admin.newTenant();
  const { code, stderr } = await cliFor(api)('publish', '--file', fileOf(`[\n${line(1)},\n${line(2)}\n]`));
  expect([code, await stored(api)]).toEqual([1, []]);
  expect(stderr).toContain('Line 1 starts a JSON array');
});

test.concurrent(
  'an empty file, and lines that end in a bare carriage return, are named as such',
  async () => {
    const publish = (content) => cliFor(admin.newTenant())('publish', '--file', fileOf(content));
    expect((await publish('')).stderr).toContain('no events');
    expect((await publish(`${line(1)}\r${line(2)}\r`)).stderr).toContain(
      'Line 1: holds a bare carriage return',
    );
  },
);

test.concurrent('with no server, nothing is reported as published or unknown', async () => {
  const cli = cliFor(admin.newTenant(), `http://127.0.0.1:${await freePort()}`);
  expect(await cli('publish', '--file', fileOf(line(1)))).toMatchObject({
    code: 3,
    stdout: 'Published 0 events, with 0 deliveries.\nNot published: everything from line 1 on.\n',
  });
});
