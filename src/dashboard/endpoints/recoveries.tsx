import { RotateCcw } from 'lucide-preact';
import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { Endpoint, Input as CallInput, Output } from '../../client/index.ts';
import { DAY } from '../../domain/time.ts';
import { explain, LIVE, useApi } from '../api.ts';
import { Action } from '../components/action.tsx';
import { FormDialog, openDialog } from '../components/dialog.tsx';
import { Input, valuesOf, type Values } from '../components/form.tsx';
import { Badge, Card } from '../components/layout.tsx';
import { Notice } from '../components/states.tsx';
import { Relative } from '../components/time.tsx';
import { count, counted, fromLocalInput, items, toLocalInput } from '../format.ts';
import { api } from '../session.ts';

type Recovery = Output<'getRecovery'>;

const LOOKS = {
  running: ['info', 'Running'],
  completed: ['good', 'Completed'],
  cancelled: ['plain', 'Cancelled'],
} as const;

function request({
  since = '',
  until = '',
  event_types = '',
  include_missed,
  rate_limit,
}: Values): CallInput<'createRecovery'> {
  return {
    since: fromLocalInput(since) ?? '',
    until: fromLocalInput(until),
    event_types: items(event_types).length > 0 ? items(event_types) : undefined,
    include_missed: Boolean(include_missed),
    rate_limit: rate_limit ? Number(rate_limit) : undefined,
  };
}

function Estimate({ id, values }: { id: string; values: Values }): VNode {
  const input = { ...request(values), dry_run: true };
  const { data, error } = useApi(['estimate', id, input], () => api().createRecovery(id, input), false);
  if (error) return <Notice tone="warn">{explain(error)}</Notice>;
  if (!data) return <Notice tone="plain">Counting…</Notice>;
  if (data.total === 0) return <Notice tone="plain">Nothing matches. Try an earlier start.</Notice>;
  return <Notice tone="info">{counted(data.total, 'delivery', 'deliveries')} will be sent.</Notice>;
}

function RecoveryDialog({ id }: { id: string }): VNode {
  const [values, setValues] = useState<Values>({ since: toLocalInput(Date.now() - 7 * DAY) });
  return (
    <FormDialog
      title="Replay dead letters"
      submit="Start replay"
      onSubmit={(given) => api().createRecovery(id, request(given))}
    >
      <div
        class="stack"
        onChange={(event) => setValues(valuesOf(event.currentTarget.closest('form') as HTMLFormElement))}
      >
        <div class="fields">
          <Input label="Since" name="since" type="datetime-local" defaultValue={values.since} required />
          <Input label="Until" name="until" type="datetime-local" />
          <Input label="Event types" name="event_types" placeholder="All" />
          <Input
            label="Deliveries a second"
            name="rate_limit"
            type="number"
            step="any"
            placeholder="No limit"
          />
        </div>
        <Input
          label="Include missed events"
          name="include_missed"
          type="checkbox"
          hint="Those that never reached this endpoint, as when it was disabled or did not exist yet."
        />
      </div>
      {values.since && <Estimate id={id} values={values} />}
    </FormDialog>
  );
}

function Row({ recovery, paused }: { recovery: Recovery; paused: boolean }): VNode {
  const { id, status, total, requeued, created_at } = recovery;
  const [tone, words] = LOOKS[status];
  const running = status === 'running';
  return (
    <li class={`stack ${tone}`}>
      <div class="row spread">
        <span class="row">
          <Badge tone={tone}>{running && paused ? 'Waits for a resume' : words}</Badge>
          {count(requeued)} of {count(total)} queued again
        </span>
        <span class="row muted">
          <Relative time={created_at} />
          {running && <Action run={() => api().cancelRecovery(id)}>Stop</Action>}
        </span>
      </div>
      {running && <progress aria-label="Replay" max={total} value={requeued} />}
    </li>
  );
}

export function Recoveries({ endpoint: { id, status } }: { endpoint: Endpoint }): VNode {
  const { data } = useApi(['recoveries', id], () => api().listRecoveries(id, { limit: 5 }), LIVE);
  const start = (
    <button disabled={status === 'disabled'} onClick={() => openDialog(<RecoveryDialog id={id} />)}>
      <RotateCcw /> Replay dead letters
    </button>
  );
  return (
    <Card title="Recovery" actions={start} flush>
      <ul class="items">
        {data?.data.map((recovery) => (
          <Row key={recovery.id} recovery={recovery} paused={status === 'paused'} />
        ))}
        {data?.data.length === 0 && (
          <li class="muted">
            After an outage, send again what failed.{' '}
            {status === 'disabled'
              ? 'Enable the endpoint first.'
              : 'A replay goes on if you close this page.'}
          </li>
        )}
      </ul>
    </Card>
  );
}
