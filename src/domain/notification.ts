export const NOTIFICATION_TYPES = ['endpoint.paused', 'endpoint.resumed', 'delivery.dead_lettered'] as const;

export interface Notification {
  _id: string;
  type: (typeof NOTIFICATION_TYPES)[number];
  tenant: string;
  endpointId: string;
  message: string;
  read: boolean;
}
