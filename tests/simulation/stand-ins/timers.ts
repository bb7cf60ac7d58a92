/** In place of node:timers/promises, which does not go through the global timers. */

export const setImmediate = () => new Promise<void>((resolve) => globalThis.setImmediate(resolve))

export function setTimeout(ms: number, value?: unknown, { signal }: { signal?: AbortSignal } = {}) {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted()
    signal?.addEventListener('abort', () => reject(signal.reason), { once: true })
    globalThis.setTimeout(() => resolve(value), ms)
  })
}
