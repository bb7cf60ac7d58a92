import { setTimeout } from 'node:timers/promises'

/** Time as a port, so that schedules, retries and timeouts can be tested without waiting. */
export interface Clock {
  now(): number
  /** Resolves after `millis`, or as soon as the signal is aborted. */
  sleep(millis: number, signal: AbortSignal): Promise<void>
}

/** Node fires a longer timer at once. */
const LONGEST_TIMER = 2 ** 31 - 1

export const systemClock: Clock = {
  now: Date.now,
  async sleep(millis: number, signal: AbortSignal): Promise<void> {
    for (let left = millis; left > 0 && !signal.aborted; left -= LONGEST_TIMER) {
      await setTimeout(Math.min(left, LONGEST_TIMER), undefined, { signal }).catch(() => {})
    }
  },
}

/** Calls `action` after `millis`, unless the function that it returns is called first. */
export function later(clock: Clock, millis: number, action: () => void): () => void {
  const cancelled = new AbortController()
  void clock.sleep(millis, cancelled.signal).then(() => cancelled.signal.aborted || action())
  return () => cancelled.abort()
}

/** Calls `action` when the signal is aborted, or now if it has been, unless the function that it returns is called first. */
export function onAbort(signal: AbortSignal, action: () => void): () => void {
  if (signal.aborted) action()
  else signal.addEventListener('abort', action, { once: true })
  return () => signal.removeEventListener('abort', action)
}
