import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';

/** What a running server leaves behind so that the command line can find it. It holds no secret. */
export interface ServerNote {
  pid: number;
  url: string;
  /** Null when both engines are outside ones. */
  dataDir: string | null;
  /** Whether the admin key is the one in the data folder, and not one from the environment. */
  generatedKey: boolean;
}

const NOTE = 'server.json';

/** Where all of one user's servers are listed, whatever their data folders. */
function userFolder(): string {
  return join(process.env.XDG_STATE_HOME || join(homedir(), '.local', 'state'), 'steadyhook', 'servers');
}

/** A server that was killed leaves its note, and its port may since have gone to another program. */
function readIfRunning(path: string): ServerNote | undefined {
  try {
    const note = JSON.parse(readFileSync(path, 'utf8')) as ServerNote;
    process.kill(note.pid, 0);
    return note;
  } catch {
    return undefined;
  }
}

function userNotes(): string[] {
  try {
    return readdirSync(userFolder()).map((name) => join(userFolder(), name));
  } catch {
    return [];
  }
}

export function serverIn(dataDir: string): ServerNote | undefined {
  const note = readIfRunning(join(dataDir, NOTE));
  return note && { ...note, dataDir };
}

export function runningServers(): ServerNote[] {
  return userNotes().flatMap((path) => readIfRunning(path) ?? []);
}

/** Returns what takes the note away again. */
export function leaveNote(note: Omit<ServerNote, 'pid'>): () => void {
  const { pid } = process;
  const paths = [join(userFolder(), `${pid}.json`), ...(note.dataDir ? [join(note.dataDir, NOTE)] : [])];
  const written = paths.filter((path) => {
    try {
      mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
      writeFileSync(path, `${JSON.stringify({ pid, ...note })}\n`, { mode: 0o600 });
      return true;
    } catch {
      // A container may have no writable home. The server runs all the same, and --url finds it.
      return false;
    }
  });
  if (written[0] === paths[0])
    for (const path of userNotes()) if (!readIfRunning(path)) rmSync(path, { force: true });
  return () => written.forEach((path) => rmSync(path, { force: true }));
}
