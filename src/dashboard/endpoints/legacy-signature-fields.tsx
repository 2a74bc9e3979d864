import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { Endpoint, Input as CallInput } from '../../client/index.ts';
import { Input, Select, type Values } from '../components/form.tsx';

const FIELD = 'legacy_signature.';

export function legacySignatureChange(values: Values): CallInput<'updateEndpoint'>['legacy_signature'] {
  const given = Object.entries(values).filter(([name]) => name.startsWith(FIELD));
  if (given.length === 0) return null;
  const fields = Object.fromEntries(given.map(([name, value]) => [name.slice(FIELD.length), value]));
  return fields as CallInput<'updateEndpoint'>['legacy_signature'];
}

export function LegacySignatureFields({ current }: { current?: Endpoint['legacy_signature'] }): VNode {
  const [wanted, setWanted] = useState(Boolean(current));
  return (
    <>
      <Input
        label="Add a legacy signature"
        name="legacy"
        type="checkbox"
        hint="For a receiver that already verifies an HMAC header of its own. The standard headers are sent too."
        checked={wanted}
        onChange={(event) => setWanted(event.currentTarget.checked)}
      />
      {wanted && (
        <div class="fields">
          <Input
            label="Signature header"
            name={`${FIELD}header`}
            placeholder="X-Signature"
            defaultValue={current?.header}
            required
          />
          <Input label="Legacy secret" name={`${FIELD}secret`} defaultValue={current?.secret} required />
          <Input
            label="Prefix"
            name={`${FIELD}prefix`}
            placeholder="sha256="
            defaultValue={current?.prefix}
          />
          <Select
            label="Algorithm"
            name={`${FIELD}algorithm`}
            options={[
              ['sha256', 'SHA-256'],
              ['sha384', 'SHA-384'],
              ['sha512', 'SHA-512'],
              ['sha1', 'SHA-1'],
            ]}
            initial={current?.algorithm}
          />
          <Select
            label="Encoding"
            name={`${FIELD}encoding`}
            options={[
              ['hex', 'Hex'],
              ['base64', 'Base64'],
            ]}
            initial={current?.encoding}
          />
          <Select
            label="What is signed"
            name={`${FIELD}signed`}
            options={[
              ['body', 'The body'],
              ['timestamp.body', 'The timestamp, a dot and the body'],
            ]}
            initial={current?.signed}
          />
        </div>
      )}
    </>
  );
}
