export { createClient } from './client.ts';
export { ApiError, ConnectionError, SteadyhookError, type ErrorCode } from './errors.ts';
export { rawJson, type RawJson } from './raw-json.ts';
export type * from './types.ts';
