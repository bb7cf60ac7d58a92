/** Gathers what a thread's tasks give out: blocks for the shuffle, and rows, which it encodes there and then. */
import { ByteWriter } from '../../engine/bytes/writer.js'
import { downstreamOf, type Plan } from '../../engine/plan/plan.js'
import type { SinkStep } from '../../engine/plan/steps.js'
import { NANOSECOND_LANES, Stamp } from '../../engine/records/order.js'
import { byTimeAndKey, EntryCursor } from '../../engine/runs/block.js'
import { EntryBuffer } from '../../engine/runs/entry-buffer.js'
import { describeOrigin } from '../../engine/task/failed-rows.js'
import type { FailedRow, Origin, ShufflePort, SinkTerminal } from '../../engine/task/ports.js'
import type { RowGroups } from '../../formats/files/write/row-groups.js'
import { printJson } from '../../formats/json/print-any.js'
import type { Spill } from '../../store/spill.js'
import type { EncodeRow, Rejected } from '../connectors/ports.js'
import { nothingMade, type WorkResult } from './work-items.js'

const ROWS_BYTES = 256 * 1024
const SORTED_BYTES = 1024 * 1024

interface Pending {
  readonly out: ByteWriter
  /** Of the rows in `out`. */
  ends: number[]
  readonly sorted: EntryBuffer
}

export class Collector {
  readonly shuffle: ShufflePort = {
    send: (bucket, stage, block) => this.made.shuffled.push([stage, bucket, this.spill.put(block)]),
    tell() {},
    broadcast() {},
  }
  private made = nothingMade()
  /** For each sink, then for the rejects. */
  private readonly pending: readonly Pending[]
  private readonly guards: EncodeRow['takeGuarded'][] = []

  /** With `writers`, this is the only thread, so its rows are in input order and need not wait. */
  constructor(
    private readonly plan: Plan,
    private readonly encoders: readonly ((origin: Origin) => EncodeRow)[],
    private readonly spill: Spill,
    private readonly writers?: readonly RowGroups[],
  ) {
    this.pending = Array.from({ length: plan.sinks.length + 1 }, () => ({
      out: new ByteWriter(),
      ends: [],
      sorted: new EntryBuffer(byTimeAndKey),
    }))
  }

  terminal(sink: SinkStep, origin: Origin): SinkTerminal {
    const output = this.plan.sinks.indexOf(sink)
    const encode = this.encoders[output](origin)
    const { out, sorted } = this.pending[output]
    this.guards[output] = encode.takeGuarded
    const lane = this.plan.stages.findIndex(({ id }) => id === origin.id)
    const overtakes = mayOvertake(this.plan, origin.stateful ? this.plan.stages[lane].step.id : origin.id)
    if (!origin.stateful && !overtakes) {
      return {
        push: (row, stamp, address) => {
          encode(row, out, stamp, address)
          this.added(output)
        },
        remove:
          encode.removal &&
          ((stamp) => {
            encode.removal?.(out, stamp)
            this.added(output)
          }),
      }
    }
    const order = Object.assign(new Stamp(), { time: -Infinity, lane, seq: 0 })
    return {
      push: (row, stamp, address) => {
        if (origin.stateful) order.time = stamp.time
        else {
          order.lane = stamp.lane % NANOSECOND_LANES
          order.seq = stamp.seq
        }
        if (overtakes) order.rest = stamp.rest
        else order.seq++
        try {
          encode(row, sorted.open(order, origin.stateful ? (stamp.key ?? '') : '', 0), stamp, address)
        } catch (error) {
          sorted.cancel()
          throw error
        }
        sorted.close()
        if (sorted.byteLength >= SORTED_BYTES) this.seal(output)
      },
    }
  }

  reject(source: string, record: Rejected): void {
    const output = this.plan.sinks.length
    this.made.firstRejected ??= [source, record.error]
    this.pending[output].out.utf8(`${JSON.stringify({ source, ...record })}\n`)
    this.added(output)
  }

  /** By sink: the cells that were guarded against spreadsheets since the last call. */
  takeGuarded(): number[] {
    return this.plan.sinks.map((_, output) => this.guards[output]?.() ?? 0)
  }

  rejectResult({ step, row, origin, error }: FailedRow): void {
    const from = origin ? `, made from ${describeOrigin(origin)}` : ''
    this.reject(step, {
      file: '',
      line: null,
      column: null,
      error: `A result of step "${step}"${from}: ${error.message}`,
      raw: printJson(row),
    })
  }

  /** All that was made since the last call. */
  take(): WorkResult {
    for (const output of this.pending.keys()) {
      this.release(output)
      this.seal(output)
    }
    const { made } = this
    this.made = nothingMade()
    return made
  }

  private added(output: number): void {
    const pending = this.pending[output]
    pending.ends.push(pending.out.length)
    if (pending.out.length >= ROWS_BYTES) this.release(output)
  }

  private release(output: number): void {
    const pending = this.pending[output]
    const { out, ends } = pending
    if (ends.length === 0) return
    if (this.writers) this.writers[output].addEach({ bytes: out.bytes, ends })
    else this.made.rows.push([output, this.spill.put(out.bytes.subarray(0, out.length)), new Int32Array(ends)])
    out.length = 0
    pending.ends = []
  }

  private seal(output: number): void {
    this.pending[output].sorted.lend((block) => {
      const [first, last] = EntryCursor.bounds(block)
      this.made.sorted.push([output, { extent: this.spill.put(block), first, last }])
    })
  }
}

/** Rows that wait for a `call` can be passed by rows that go round it, so their own order must put them back. */
function mayOvertake(plan: Plan, step: string): boolean {
  const kinds = downstreamOf(plan, step).map(({ kind }) => kind)
  return kinds.includes('call') && kinds.includes('merge')
}
