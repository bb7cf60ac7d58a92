import type { Log } from '../../engine/diagnostics/log.js'

const GAP_MS = 10_000

/** Warnings that a flood of records could each cause. One of a kind is logged every ten seconds, with the count since the last. */
export class ThrottledWarnings {
  private readonly kinds = new Map<string, { loggedAt: number; count: number }>()

  constructor(private readonly log: Log) {}

  warn(kind: string, describe: () => readonly [fields: object, message: string]): void {
    const seen = this.kinds.get(kind) ?? { loggedAt: 0, count: 0 }
    this.kinds.set(kind, seen)
    seen.count++
    const now = Date.now()
    if (now - seen.loggedAt < GAP_MS) return
    const [fields, message] = describe()
    this.log.warn({ ...fields, count: seen.count }, message)
    seen.loggedAt = now
    seen.count = 0
  }
}
