/** The transaction coordinator. It answers a commit first, and writes the markers afterwards. */
import { markerBatch, type Producer } from './batches.js'
import type { Log } from './log.js'
import { Errors } from './wire.js'

interface Transaction extends Producer {
  /** The epoch before the last bump that its holder asked for, so that a repeat of that request is answered alike. */
  previousEpoch: number
  timeoutMs: number
  state: 'empty' | 'ongoing' | 'ending' | 'committed' | 'aborted'
  commits: boolean
  logs: Set<Log>
  timer?: NodeJS.Timeout
}

export class Transactions {
  private readonly byId = new Map<string, Transaction>()
  private producers = 0
  markerDelayMs = (_log: Log) => Math.random() * 3
  /** Kafka's own fault: a commit marker that never arrives, so that a later abort takes the records with it. */
  losesCommit = (_log: Log) => false

  newProducer(): Producer {
    return { producerId: ++this.producers, producerEpoch: 0 }
  }

  init(id: string, timeoutMs: number, current: Producer): Producer | number {
    let known = this.byId.get(id)
    if (!known) {
      known = {
        ...this.newProducer(),
        producerEpoch: -1,
        previousEpoch: -1,
        timeoutMs,
        state: 'empty',
        commits: false,
        logs: new Set(),
      }
      this.byId.set(id, known)
    }
    if (known.state === 'ending') return Errors.concurrentTransactions
    const isHolder = current.producerId >= 0
    if (isHolder && current.producerEpoch !== known.producerEpoch)
      return current.producerEpoch === known.previousEpoch ? known : Errors.invalidProducerEpoch
    if (known.state === 'ongoing') {
      this.fence(known)
      return Errors.concurrentTransactions
    }
    Object.assign(known, { previousEpoch: isHolder ? known.producerEpoch : -1, state: 'empty', timeoutMs })
    known.producerEpoch++
    return known
  }

  add(id: string, producer: Producer, logs: Log[]): number {
    const known = this.held(id, producer)
    if (typeof known === 'number') return known
    if (known.state === 'ending') return Errors.concurrentTransactions
    if (known.state !== 'ongoing') known.timer = setTimeout(() => this.fence(known), known.timeoutMs).unref()
    known.state = 'ongoing'
    for (const log of logs) known.logs.add(log)
    return Errors.none
  }

  end(id: string, producer: Producer, commits: boolean): number {
    const known = this.held(id, producer)
    if (typeof known === 'number') return known
    if (known.state === 'ongoing') this.writeMarkers(known, commits)
    else if (known.state === 'empty' || known.commits !== commits) return Errors.invalidTxnState
    else if (known.state === 'ending') return Errors.concurrentTransactions
    return Errors.none
  }

  includes(id: string, producer: Producer, log: Log): boolean {
    const known = this.held(id, producer)
    return typeof known !== 'number' && known.state === 'ongoing' && known.logs.has(log)
  }

  private held(id: string, { producerId, producerEpoch }: Producer): Transaction | number {
    const known = this.byId.get(id)
    if (known?.producerId !== producerId) return Errors.invalidProducerIdMapping
    return known.producerEpoch === producerEpoch ? known : Errors.invalidProducerEpoch
  }

  private fence(transaction: Transaction) {
    transaction.producerEpoch++
    transaction.previousEpoch = -1
    this.writeMarkers(transaction, false)
  }

  private writeMarkers(transaction: Transaction, commits: boolean) {
    clearTimeout(transaction.timer)
    Object.assign(transaction, { state: 'ending', commits })
    for (const log of transaction.logs) {
      setTimeout(() => {
        log.append(markerBatch(transaction, commits && !this.losesCommit(log)))
        transaction.logs.delete(log)
        if (transaction.logs.size === 0) transaction.state = commits ? 'committed' : 'aborted'
      }, this.markerDelayMs(log))
    }
  }
}
