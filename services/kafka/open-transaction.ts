/** A committed reader stops at the first open transaction. One that stays open must be named, or the reader only seems idle. */
import { placeOf, type TopicPartition } from './config.js'

const LASTING_MS = 5000
/** Longer than a task's transaction can stay open. */
const WARN_AFTER_MS = 30_000
const WARN_EVERY_MS = 60_000

export interface OpenTransaction extends TopicPartition {
  /** Where it begins. */
  readonly offset: number
}

interface Ends extends TopicPartition {
  readonly nextOffset: number
  readonly lastStableOffset: number
  readonly highWatermark: number
}

export function describeOpenTransaction(open: OpenTransaction): string {
  const { topic, partition, offset } = open
  return (
    `a transaction that begins at offset ${offset} of ${placeOf(open)} is still open, and nothing after it can be read. ` +
    'If it outlasts its timeout it hangs: confirm that with kafka-transactions.sh find-hanging, and end it with ' +
    `kafka-transactions.sh abort --topic ${topic} --partition ${partition} --start-offset ${offset}`
  )
}

export class TransactionWait {
  private current: { readonly open: OpenTransaction; readonly since: number; warnAt: number } | undefined

  note({ topic, partition, nextOffset, lastStableOffset: offset, highWatermark }: Ends, wantsMore: boolean): void {
    if (!wantsMore || nextOffset < offset || offset >= highWatermark) this.current = undefined
    else if (this.current?.open.offset !== offset)
      this.current = { open: { topic, partition, offset }, since: Date.now(), warnAt: Date.now() + WARN_AFTER_MS }
  }

  get lasting(): OpenTransaction | undefined {
    return this.current && Date.now() - this.current.since >= LASTING_MS ? this.current.open : undefined
  }

  /** The transaction, if it is time to log it. */
  takeWarning(): OpenTransaction | undefined {
    if (this.current === undefined || Date.now() < this.current.warnAt) return undefined
    this.current.warnAt = Date.now() + WARN_EVERY_MS
    return this.current.open
  }
}
