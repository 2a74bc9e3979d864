/** A fault that the operator can fix. The command line prints its message alone, with no stack. */
export class StartupError extends Error {}
