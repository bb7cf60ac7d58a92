import { stat } from 'node:fs/promises'
import type { Clock } from '../clock.js'
import type { FileOutput } from '../types.js'

/** Polls, since network and container file systems send no events. */
export async function waitForFile(path: string, every: number, clock: Clock, signal: AbortSignal): Promise<FileOutput> {
  for (;;) {
    signal.throwIfAborted()
    try {
      return { path, bytes: (await stat(path)).size }
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'ENOENT') throw error
    }
    await clock.sleep(every, signal)
  }
}
