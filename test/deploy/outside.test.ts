import { expect, test } from '@jest/globals';
import { msToTs } from '@temporalio/common';
import { until } from '../support/process.js';
import { startReceiver } from '../support/receiver.ts';
import { startSteadyhook, temporal, unique } from '../support/steadyhook.ts';
import { hostedTemporal, proxyTo } from './proxies.ts';

const { workflowService } = temporal();

async function bareNamespace() {
  const namespace = unique('namespace');
  await workflowService.registerNamespace({ namespace, workflowExecutionRetentionPeriod: msToTs('1 day') });
  await until(() => workflowService.countWorkflowExecutions({ namespace }).catch(() => false));
  return namespace;
}

/** Has a delivery fail once and succeed, and returns its workflow's search attributes. */
async function retryOnce(api, namespace) {
  const failOnce = ({ headers }) => (headers['webhook-attempt'] === '1' ? 503 : 200);
  await api.endpoint(failOnce, { policy: { schedule: [0, 0.2] } });
  const { workflow_id: workflowId } = await api.delivery((await api.publish()).deliveryId, 'succeeded');
  const run = await workflowService.describeWorkflowExecution({ namespace, execution: { workflowId } });
  return Object.keys(run.workflowExecutionInfo.searchAttributes?.indexedFields ?? {});
}

async function onHostedTemporal(namespace, key) {
  const { address, cert } = await hostedTemporal('temporal.test', 'the-key');
  return startSteadyhook({
    env: {
      TEMPORAL_ADDRESS: address,
      TEMPORAL_NAMESPACE: namespace,
      TEMPORAL_API_KEY: key,
      TEMPORAL_TLS_SERVER_NAME: 'temporal.test',
      TEMPORAL_TLS_SERVER_CA_CERT_DATA: cert,
    },
  });
}

test.concurrent('missing search attributes are added where that is allowed', async () => {
  const namespace = await bareNamespace();
  const { api } = await startSteadyhook({ env: { TEMPORAL_NAMESPACE: namespace } });
  // The server takes a moment to tell its own services of a new attribute.
  const query = 'SteadyhookTenant = "default"';
  await until(() => workflowService.countWorkflowExecutions({ namespace, query }).catch(() => false));
  expect(await retryOnce(api, namespace)).toEqual(
    expect.arrayContaining(['SteadyhookEndpoint', 'SteadyhookTenant', 'SteadyhookEventType']),
  );
});

test.concurrent('behind TLS and an API key, refused attributes cost only the labels', async () => {
  const namespace = await bareNamespace();
  const { api, server } = await onHostedTemporal(namespace, 'the-key');
  expect(await retryOnce(api, namespace)).not.toContain('SteadyhookTenant');
  await server.printed('Add these Keyword search attributes to the namespace: SteadyhookEndpoint');
  expect((await fetch(`${api.url}/readyz`)).status).toBe(200);
});

test.concurrent(
  'with a wrong API key, events are accepted, and /readyz and the log say what is wrong',
  async () => {
    const { api, server } = await onHostedTemporal('default', 'a-wrong-key');
    await api.publish();
    expect(await (await fetch(`${api.url}/readyz`)).json()).toMatchObject({
      mongodb: 'up',
      temporal: 'down',
    });
    await server.printed('Unknown API key');
    expect(server.stderr).not.toContain('a-wrong-key');
  },
);

test.concurrent('a proxy is asked for the address that the guard passed, and for no other', async () => {
  const receiver = await startReceiver();
  const { port } = new URL(receiver.url);
  const proxy = await proxyTo(receiver);
  const env = { STEADYHOOK_PROXY_URL: `http://user:secret@${proxy.address}` };
  const first = await startSteadyhook({ env });
  receiver.secret = (await first.api.post('/webhooks', { url: `http://localhost:${port}/` })).secret;
  await first.api.delivery((await first.api.publish()).deliveryId, 'succeeded');
  expect(proxy.tunnels).toEqual([{ to: `127.0.0.1:${port}`, authorization: `Basic ${btoa('user:secret')}` }]);
  await first.server.kill();

  const { api } = await startSteadyhook({
    database: first.database,
    env: { ...env, STEADYHOOK_ALLOW_NETWORK: '' },
  });
  const { attempts } = await api.delivery((await api.publish()).deliveryId, 'retrying');
  expect(attempts[0].error.code).toBe('address_refused');
  expect(proxy.tunnels).toHaveLength(1);
});
