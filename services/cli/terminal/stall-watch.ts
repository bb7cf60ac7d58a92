/** Keeps Ctrl-C working while a user's function is in an endless loop on this thread. */
import { Worker } from 'node:worker_threads'
import type { Leftovers } from '../../formats/files/write/staging.js'
import type { StallWatch } from './stall-thread.js'

const BEAT_MS = 100
const FAREWELL = '\ntidemark: Cancelled while a function had not returned. No output file or table was changed.\n'

/** Gives what ends the watch. */
export function watchForStalls(leftovers: Leftovers, interrupt: () => void): () => void {
  const beats = new Int32Array(new SharedArrayBuffer(4))
  const beat = (count: number): void => {
    Atomics.store(beats, 0, count)
    Atomics.notify(beats, 0)
  }
  const timer = setInterval(() => beat(beats[0] + 1), BEAT_MS).unref()
  const workerData: StallWatch = { beats, leftovers, farewell: FAREWELL }
  new Worker(new URL('stall-thread.js', import.meta.url), { workerData, execArgv: [] })
    .on('message', (wasPressed: boolean) => {
      // After a stall the signal has its default action, until it gets a first listener again.
      const listeners = process.listeners('SIGINT')
      process.removeAllListeners('SIGINT')
      for (const listener of listeners) process.on('SIGINT', listener)
      if (wasPressed) interrupt()
    })
    .unref()
  return () => {
    clearInterval(timer)
    beat(-1)
  }
}
