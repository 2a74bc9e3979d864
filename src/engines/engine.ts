import type { ChosenPort } from './ports.ts';

export type BinaryName = 'temporal' | 'mongod';

/** Takes one line of progress, meant for the terminal. */
export type Report = (line: string) => void;

/** All that the supervisor needs to know about one engine. */
export interface Engine {
  title: string;
  binary: BinaryName;
  /** Holds the engine's data, log and pid file. */
  dir: string;
  args: string[];
  /** Defaults, which the operator's own environment overrides. */
  env?: Record<string, string>;
  chosenPorts: ChosenPort[];
  /** The ports that the engine picked for itself, read from what it has logged since it started. */
  pickedPorts?: (output: string) => number[];
  /** Sets up an engine that listens. It is called again until it returns true, also after it throws. */
  prepare: () => Promise<boolean>;
}
