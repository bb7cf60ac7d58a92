/** One partition's log, with its leader epochs, its producers' sequences and its transactions. */
import { type Batch, makeBatch, parseBatch, recordsOf, type StoredRecord } from './batches.js'
import { Errors } from './wire.js'

interface ProducerState {
  epoch: number
  /** The last five batches, by which a repeat is known. */
  recent: Batch[]
  /** Where its open transaction begins. */
  openAt?: number
}

export interface Aborted {
  producerId: number
  firstOffset: number
  lastOffset: number
}

const countOf = ({ baseOffset, lastOffset }: Batch) => lastOffset - baseOffset + 1

export class Log {
  batches: Batch[] = []
  start = 0
  end = 0
  aborted: Aborted[] = []
  private epochs = [{ epoch: 0, start: 0 }]
  private producers = new Map<number, ProducerState>()
  /** Fetches that wait for more. */
  readonly waiting = new Set<() => void>()

  get epoch() {
    return this.epochs.at(-1)!.epoch
  }

  get lastStable() {
    return Math.min(this.end, ...[...this.producers.values()].map(({ openAt }) => openAt ?? Infinity))
  }

  newEpoch() {
    this.epochs.push({ epoch: this.epoch + 1, start: this.end })
    this.wake()
  }

  /** The latest epoch up to the given one, and where it ends. Undefined for an epoch that is yet to come. */
  endOfEpoch(epoch: number) {
    if (epoch > this.epoch) return undefined
    const next = this.epochs.find((each) => each.epoch > epoch)
    return { epoch: this.epochs.findLast((each) => each.epoch <= epoch)?.epoch ?? epoch, end: next?.start ?? this.end }
  }

  /** Checks a producer's batch. */
  produce(batch: Batch, isInTransaction: boolean): { code: number; baseOffset: number } {
    const refusal = (code: number) => ({ code, baseOffset: -1 })
    const known = this.producers.get(batch.producerId)
    if (known && batch.producerEpoch < known.epoch) return refusal(Errors.invalidProducerEpoch)
    const recent = known?.epoch === batch.producerEpoch ? known.recent : []
    const repeated = recent.find((each) => each.sequence === batch.sequence && countOf(each) === countOf(batch))
    if (repeated) return { code: Errors.none, baseOffset: repeated.baseOffset }
    if (batch.kind === 'transactional' && !isInTransaction) return refusal(Errors.invalidTxnState)
    const last = recent.at(-1)
    if (known && batch.sequence !== (last ? last.sequence + countOf(last) : 0))
      return refusal(Errors.outOfOrderSequence)
    return { code: Errors.none, baseOffset: this.append(batch) }
  }

  append({ bytes }: Batch): number {
    const placed = Buffer.from(bytes)
    placed.writeBigInt64BE(BigInt(this.end))
    placed.writeInt32BE(this.epoch, 12)
    const batch = parseBatch(placed)
    this.batches.push(batch)
    this.end = batch.lastOffset + 1
    this.track(batch)
    this.wake()
    return batch.baseOffset
  }

  private track(batch: Batch) {
    const { producerId, producerEpoch, kind } = batch
    if (producerId < 0) return
    const state = this.producers.get(producerId) ?? { epoch: producerEpoch, recent: [] }
    this.producers.set(producerId, state)
    if (producerEpoch > state.epoch) Object.assign(state, { epoch: producerEpoch, recent: [] })
    if (kind !== 'marker') {
      state.recent = [...state.recent.slice(-4), batch]
      if (kind === 'transactional') state.openAt ??= batch.baseOffset
      return
    }
    if (state.openAt !== undefined && recordsOf(batch)[0].key![3] === 0)
      this.aborted.push({ producerId, firstOffset: state.openAt, lastOffset: batch.baseOffset })
    state.openAt = undefined
  }

  wake() {
    for (const waiter of [...this.waiting]) waiter()
  }

  /** Whole batches, and always the first however large. */
  read(offset: number, until: number, maxBytes: number): Batch[] {
    const found: Batch[] = []
    let bytes = 0
    for (
      let at = this.batches.findLastIndex(({ lastOffset }) => lastOffset < offset) + 1;
      at < this.batches.length;
      at++
    ) {
      const batch = this.batches[at]
      bytes += batch.bytes.length
      if (batch.baseOffset >= until || (bytes > maxBytes && found.length > 0)) break
      found.push(batch)
    }
    return found
  }

  private isCommitted({ kind, producerId, baseOffset: at }: Batch) {
    const aborts = (each: Aborted) => each.producerId === producerId && each.firstOffset <= at && at < each.lastOffset
    return kind === 'plain' || (kind === 'transactional' && !this.aborted.some(aborts))
  }

  /** What a committed reader sees. */
  committed(): StoredRecord[] {
    const batches = this.read(this.start, this.lastStable, Infinity).filter((batch) => this.isCommitted(batch))
    return batches.flatMap(recordsOf).filter(({ offset }) => offset >= this.start)
  }

  trim(offset: number) {
    this.start = Math.max(this.start, offset)
    this.batches = this.batches.filter(({ lastOffset }) => lastOffset >= this.start)
  }

  /** Keeps each key's last record among the batches below an offset, as the cleaner does. Deletions stay. */
  compact(below: number) {
    const limit = Math.min(below, this.lastStable)
    const old = this.batches.filter(({ lastOffset }) => lastOffset < limit)
    const committed = new Map(old.filter((batch) => this.isCommitted(batch)).map((batch) => [batch, recordsOf(batch)]))
    const latest = new Map([...committed.values()].flat().map(({ key, offset }) => [key?.toString('latin1'), offset]))
    const cleaned = old.flatMap((batch) => {
      const kept =
        committed.get(batch)?.filter(({ key, offset }) => latest.get(key?.toString('latin1')) === offset) ?? []
      return batch.kind === 'marker' ? batch : kept.length > 0 ? makeBatch(batch, kept) : []
    })
    this.batches = [...cleaned, ...this.batches.slice(old.length)]
  }

  /** Loses the batch that holds an offset and all after it, as when a replica that lacks them takes over. */
  truncate(offset: number) {
    const { epoch } = this
    this.end = Math.max(this.start, this.batches.find(({ lastOffset }) => lastOffset >= offset)?.baseOffset ?? this.end)
    this.batches = this.batches.filter(({ lastOffset }) => lastOffset < this.end)
    this.epochs = [...this.epochs.filter(({ start }) => start < this.end), { epoch: epoch + 1, start: this.end }]
    this.retrack()
    this.wake()
  }

  private retrack() {
    this.aborted = []
    this.producers = new Map()
    for (const batch of this.batches) this.track(batch)
  }

  /** As it is now, for a broker that hears of nothing more. */
  frozen(): Log {
    const copy = Object.assign(new Log(), { start: this.start, end: this.end, batches: [...this.batches] })
    copy.epochs = [...this.epochs]
    copy.retrack()
    return copy
  }
}
