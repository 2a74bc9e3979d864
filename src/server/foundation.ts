import { join } from 'node:path';
import type { ClientConnectConfig } from '@temporalio/envconfig';
import { loadKeys, openDataDir, startEngines } from '../engines/index.ts';
import { hostAndPort, type Address } from '../support/address.ts';
import type { Config } from './config.ts';

/** Registers something to undo at shutdown. The last registered is undone first. */
export type Defer = (undo: () => unknown) => void;

/** Whoever started the process: is told of its progress, and may ask it to stop. */
export interface Operator {
  report: (line: string) => void;
  signal: AbortSignal;
}

/** The engines and keys that a process runs on, whether embedded or outside. */
export interface Foundation {
  mongodbUrl: string;
  temporal: ClientConnectConfig;
  temporalUiUrl: string | undefined;
  apiKey: string;
  /** Where the admin key is kept, if it was generated. */
  keyFile: string | undefined;
  encryptionKey: string;
  engineAddresses(): Address[];
}

export async function lockDataDir(config: Config, defer: Defer): Promise<string | null> {
  if (config.outsideTemporal && config.mongodbUrl) return null;
  const dataDir = await openDataDir(config.dataDir);
  defer(() => dataDir.release());
  return dataDir.path;
}

export async function layFoundation(
  config: Config,
  dataDir: string | null,
  { report, signal }: Operator,
  defer: Defer,
): Promise<Foundation> {
  const { outsideTemporal, apiKey, encryptionKey } = config;
  const generated = dataDir && !(apiKey && encryptionKey) ? await loadKeys(dataDir) : undefined;
  const engines = await startEngines({
    dataDir: dataDir ?? '',
    temporalPort: outsideTemporal ? null : config.temporalPort,
    mongodbPort: config.mongodbUrl ? null : config.mongodbPort,
    report,
    signal,
  });
  defer(() => engines.stop());

  const temporal = outsideTemporal ?? { connectionOptions: { address: engines.temporal?.address } };
  const temporalUiUrl = config.temporalUiUrl ?? engines.temporal?.uiUrl;
  const temporalAddress = temporal.connectionOptions.address ?? 'localhost';
  const named = [
    `grpc://${/:\d+$/.test(temporalAddress) ? temporalAddress : `${temporalAddress}:7233`}`,
    temporalUiUrl,
  ]
    .filter((url) => url !== undefined)
    .map(hostAndPort);
  return {
    mongodbUrl: config.mongodbUrl ?? (engines.mongodbUrl as string),
    temporal,
    temporalUiUrl,
    apiKey: apiKey ?? (generated?.apiKey as string),
    keyFile: apiKey || !dataDir ? undefined : join(dataDir, 'api-key'),
    encryptionKey: encryptionKey ?? (generated?.encryptionKey as string),
    engineAddresses: () => [...named, ...engines.ports().map((port) => ({ host: '127.0.0.1', port }))],
  };
}
