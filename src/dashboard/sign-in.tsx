import { Clock } from 'lucide-preact';
import type { VNode } from 'preact';
import { Brand } from './components/brand.tsx';
import { Form, Input, type Values } from './components/form.tsx';
import { Card, type Parent } from './components/layout.tsx';
import { Empty, Notice } from './components/states.tsx';
import { changeSession, clientFor, refusal } from './session.ts';

function Gate({ children }: Parent): VNode {
  return (
    <main class="gate">
      <Brand />
      <Card>{children}</Card>
    </main>
  );
}

async function signIn({ key = '' }: Values): Promise<void> {
  const { kind } = await clientFor(key).getMe();
  if (kind === 'publish') throw new Error('This key can only publish. Use the admin key or a tenant key.');
  changeSession({ key, fromLink: false });
}

export function SignIn(): VNode {
  return (
    <Gate>
      <h1>Sign in</h1>
      {refusal.value && <Notice tone="warn">{refusal.value}</Notice>}
      <Form submit="Sign in" onSubmit={signIn}>
        <Input
          label="API key"
          name="key"
          type="password"
          autocomplete="current-password"
          hint="The admin key or a tenant key. Steadyhook says where the admin key is when it starts."
          required
          autofocus
        />
      </Form>
    </Gate>
  );
}

export function LinkExpired(): VNode {
  const useKey = <button onClick={() => changeSession(null)}>Sign in with a key</button>;
  return (
    <Gate>
      <Empty icon={Clock} title="This link has expired" action={useKey}>
        A link works for a short time, and only if it is copied whole. Go back to where you got it for a new
        one. Your webhooks are not affected.
      </Empty>
    </Gate>
  );
}
