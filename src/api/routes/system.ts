import { z } from 'zod';
import { invalid } from '../../domain/problem.ts';
import { route } from '../route.ts';

const deliverySwitch = z.object({ enabled: z.boolean() });

export const getDeliverySwitch = route({
  method: 'GET',
  path: '/system/delivery',
  summary: 'Whether the platform is sending',
  access: 'admin',
  reply: deliverySwitch,
  handle: async ({ services }) => ({ enabled: await services.store.settings.deliveryEnabled() }),
});

export const setDeliverySwitch = route({
  method: 'PUT',
  path: '/system/delivery',
  summary: 'Stop or restart all sending; events are still accepted, and wait',
  access: 'admin',
  body: deliverySwitch.shape,
  reply: deliverySwitch,
  async handle({ services, scope, body: { enabled } }) {
    if (scope !== null)
      throw invalid('tenant', "the switch is for the whole platform; pause the tenant's endpoints instead");
    await services.store.settings.setDeliveryEnabled(enabled);
    services.news.emit('waiting');
    return { enabled };
  },
});
