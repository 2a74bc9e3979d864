export const DEFAULT_TENANT = 'default';

/** Receives Steadyhook's own notifications as events. */
export const SYSTEM_TENANT = '_system';

/** The tenant that a call is confined to, or null when it sees them all. */
export type Scope = string | null;
