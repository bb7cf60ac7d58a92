/**
 * The main module of a thread that hears Ctrl-C while the main thread is stalled. Node runs signal handlers on the main thread alone,
 * but a script with `breakOnSigint` takes that signal for as long as it runs, on any thread.
 */
import { rmdirSync, rmSync, writeSync } from 'node:fs'
import { runInNewContext } from 'node:vm'
import { parentPort, workerData } from 'node:worker_threads'
import type { Leftovers } from '../../formats/files/write/staging.js'

export interface StallWatch {
  /** The main thread counts it up while its event loop turns, and makes it negative to end the watch. */
  readonly beats: Int32Array
  readonly leftovers: Leftovers
  readonly farewell: string
}

const STALL_MS = 300
/** A function that is only slow may yet return, and the replay then ends in its usual way. */
const PATIENCE_MS = 1000

const { beats, leftovers, farewell } = workerData as StallWatch

function isInterrupted(wait: () => unknown): boolean {
  try {
    runInNewContext('wait()', { wait }, { breakOnSigint: true })
    return false
  } catch {
    return true
  }
}

function endProcess(): void {
  try {
    for (const path of leftovers.paths) rmSync(path, { recursive: true, force: true })
    for (const folder of leftovers.folders) rmdirSync(folder)
  } catch {
    // A folder that something else has written to is not ours to remove.
  }
  writeSync(2, farewell)
  process.kill(process.pid, 'SIGINT')
}

for (let beat = 0; beat >= 0; beat = Atomics.load(beats, 0)) {
  if (Atomics.wait(beats, 0, beat, STALL_MS) !== 'timed-out') continue
  const wasPressed = isInterrupted(() => Atomics.wait(beats, 0, beat))
  if (wasPressed) isInterrupted(() => Atomics.wait(beats, 0, beat, PATIENCE_MS))
  if (Atomics.load(beats, 0) === beat) endProcess()
  else parentPort?.postMessage(wasPressed)
}
