const STANDARD_PREFIX = 'webhook-';
const WEBHOOK_HEADERS = ['id', 'timestamp', 'signature', 'event-id', 'attempt'];
const TRANSPORT_HEADERS = new Set([
  'connection',
  'content-encoding',
  'content-length',
  'content-type',
  'expect',
  'host',
  'http2-settings',
  'keep-alive',
  'proxy-authenticate',
  'proxy-authorization',
  'proxy-connection',
  'te',
  'trailer',
  'transfer-encoding',
  'upgrade',
  'user-agent',
]);

function isReserved(name: string, headerPrefix: string): boolean {
  return (
    TRANSPORT_HEADERS.has(name) ||
    WEBHOOK_HEADERS.some((suffix) => name === STANDARD_PREFIX + suffix || name === headerPrefix + suffix)
  );
}

/** Why a custom header cannot be saved, or null. The text never repeats the value. */
export function headerProblem(name: string, value: string, headerPrefix: string): string | null {
  const quoted = JSON.stringify(name);
  if (!/^[\w!#$%&'*+.^`|~-]+$/.test(name)) {
    return `${quoted} is not a valid header name. Use letters, digits and hyphens.`;
  }
  if (isReserved(name.toLowerCase(), headerPrefix.toLowerCase())) {
    return `The header ${quoted} is reserved for Steadyhook's own use. Pick another name.`;
  }
  if (!/^[\t -~]*$/.test(value)) {
    return `The value of the header ${quoted} holds a line break or another character outside printable ASCII. Remove or encode it.`;
  }
  return null;
}
