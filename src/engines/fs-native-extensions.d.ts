declare module 'fs-native-extensions' {
  /** Takes an exclusive lock on an open file, or returns false when another holder has it. */
  export function tryLock(fd: number): boolean;
}
