export { delivery } from './delivery.ts';
export { endpoint } from './endpoint.ts';
export { event } from './event.ts';
export { recovery } from './recovery.ts';
