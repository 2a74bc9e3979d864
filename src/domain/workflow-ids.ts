export const eventWorkflowId = (eventId: string): string => `event-${eventId}`;
export const deliveryWorkflowId = (deliveryId: string): string => `delivery-${deliveryId}`;
export const endpointWorkflowId = (endpointId: string): string => `endpoint-${endpointId}`;
export const recoveryWorkflowId = (recoveryId: string): string => `recovery-${recoveryId}`;
