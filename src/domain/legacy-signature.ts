import { createHmac } from 'node:crypto';
import { z } from 'zod';

export const legacySignatureSchema = z.strictObject({
  header: z.string().min(1).max(255),
  secret: z.string().min(1).max(4096),
  algorithm: z.enum(['sha1', 'sha256', 'sha384', 'sha512']),
  encoding: z.enum(['hex', 'base64']),
  prefix: z
    .string()
    .max(255)
    .default('')
    .describe('Goes before the digest; {timestamp} in it becomes the signed time'),
  signed: z.enum(['body', 'timestamp.body']),
});

/** The HMAC header that a platform's receivers checked before it moved to Steadyhook. */
export type LegacySignature = z.output<typeof legacySignatureSchema>;

export function legacySignatureValue(legacy: LegacySignature, timestamp: string, body: Buffer): string {
  const hmac = createHmac(legacy.algorithm, legacy.secret);
  if (legacy.signed === 'timestamp.body') hmac.update(`${timestamp}.`);
  return legacy.prefix.replaceAll('{timestamp}', timestamp) + hmac.update(body).digest(legacy.encoding);
}
