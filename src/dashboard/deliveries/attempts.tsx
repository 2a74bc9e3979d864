import { ChevronRight } from 'lucide-preact';
import type { VNode } from 'preact';
import type { DeliveryDetail } from '../../client/index.ts';
import { Badge, Card } from '../components/layout.tsx';
import { dateAndTime, duration } from '../format.ts';
import { outcomeOf } from './delivery-status.tsx';

function Attempt({
  attempt,
  latest,
}: {
  attempt: DeliveryDetail['attempts'][number];
  latest: boolean;
}): VNode {
  const { attempt_number, succeeded, response_time_ms, replay, created_at, error, response_body } = attempt;
  const headers = Object.entries(attempt.request_headers).map(([name, value]) => `${name}: ${value}`);
  return (
    <details class="attempt" open={latest}>
      <summary>
        <ChevronRight class="muted" />
        <strong>Attempt {attempt_number}</strong>
        <Badge tone={succeeded ? 'good' : 'bad'}>{outcomeOf(attempt)}</Badge>
        {replay && <Badge>Replay</Badge>}
        <span class="muted">{duration(response_time_ms)}</span>
        <time class="muted" dateTime={created_at}>
          {dateAndTime(created_at)}
        </time>
      </summary>
      <div class="stack">
        {error && error.message !== outcomeOf(attempt) && <p>{error.message}</p>}
        {response_body ? (
          <pre tabIndex={0} aria-label="Reply">
            {response_body}
          </pre>
        ) : (
          <p class="muted">There is no reply body to show.</p>
        )}
        <details class="more">
          <summary>Request headers</summary>
          <pre tabIndex={0}>{[`POST ${attempt.url}`, ...headers].join('\n')}</pre>
        </details>
      </div>
    </details>
  );
}

export function Attempts({ delivery: { attempts, attempt_count } }: { delivery: DeliveryDetail }): VNode {
  const dropped = attempts.length < attempt_count && (
    <span class="muted">
      The last {attempts.length} of {attempt_count}
    </span>
  );
  return (
    <Card title="Attempts" actions={dropped} flush>
      <ol class="items">
        {attempts.length === 0 && <li class="muted">No attempt has been made.</li>}
        {attempts.toReversed().map((attempt, index) => (
          <li key={`${attempt.attempt_number} ${attempt.created_at}`}>
            <Attempt attempt={attempt} latest={index === 0} />
          </li>
        ))}
      </ol>
    </Card>
  );
}
