import { setFlagsFromString } from 'node:v8'

const MOST_MEGABYTES = 128

/**
 * Lets the heaps of threads that start after this grow to an eighth of their memory before a full collection. V8 counts
 * buffers towards that, and a small heap beside many short-lived buffers is otherwise collected several times a second.
 * A worker's own options have no such setting.
 */
export function setHeapFloor(threadMemory: number): void {
  setFlagsFromString(`--initial-old-space-size=${Math.ceil(Math.min(threadMemory / 8 / 2 ** 20, MOST_MEGABYTES))}`)
}
