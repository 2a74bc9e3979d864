import { Pool } from 'undici';

export const API_KEY = 'benchmark-admin-key-for-loopback-only';
const HEADERS = { authorization: `Bearer ${API_KEY}`, 'content-type': 'application/json' };

export interface Api {
  url: string;
  call<Reply = unknown>(method: string, path: string, body?: object): Promise<Reply>;
  /** Posts a ready-made body and drops the answer unread: the cheap way, for publishing. */
  post(path: string, body: string): Promise<unknown>;
  isReady(): Promise<boolean>;
  close(): Promise<void>;
}

export function connectApi(port: number): Api {
  const url = `http://127.0.0.1:${port}`;
  const pool = new Pool(url);

  function send(method: string, path: string, body: string | undefined, keepReply: boolean): Promise<string> {
    return new Promise((resolve, reject) => {
      const chunks: Buffer[] = [];
      let failure = 0;
      pool.dispatch(
        { method, path: `/api/v1${path}`, headers: HEADERS, body },
        {
          onRequestStart() {},
          onResponseStart(_, status) {
            if (status >= 300) failure = status;
          },
          onResponseData(_, chunk) {
            if (keepReply || failure) chunks.push(chunk);
          },
          onResponseEnd() {
            const reply = Buffer.concat(chunks).toString();
            if (failure) reject(new Error(`${method} ${path} answered ${failure}: ${reply}`));
            else resolve(reply);
          },
          onResponseError: (_, error) => reject(error),
        },
      );
    });
  }

  return {
    url,
    call: async (method, path, body) =>
      JSON.parse((await send(method, path, JSON.stringify(body), true)) || 'null'),
    post: (path, body) => send('POST', path, body, false),
    async isReady() {
      const reply = await pool.request({ method: 'GET', path: '/readyz' }).catch(() => undefined);
      await reply?.body.dump();
      return reply?.statusCode === 200;
    },
    close: () => pool.destroy(),
  };
}
