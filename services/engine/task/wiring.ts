/** Turns the stateless steps after a source or stage into one chain of pushes, up to the shuffles and sinks where they end. */

import { sortableCount } from '../keys/sortable.js'
import type { Calls } from '../operators/call.js'
import { converting } from '../operators/convert.js'
import type { Push, PushChange } from '../operators/operator.js'
import { addresser, messageFieldRemover } from '../operators/sink-addressing.js'
import { fanningOut, filtering, flatMapping, mapping, merging } from '../operators/stateless.js'
import type { StepCounts } from '../operators/step-counts.js'
import { refusal, stepError } from '../operators/step-errors.js'
import { fieldTrackerKey } from '../plan/missing-fields.js'
import { downstreamOf, type Edge, type Stage } from '../plan/plan.js'
import { isKeyed, ownerOf, resultKeyOf, tableKeyOf } from '../plan/step-queries.js'
import type { KeyedStep, SinkStep, SourceStep, StatelessStep, Step, ToStreamStep } from '../plan/steps.js'
import { sliceBetween } from '../plan/time-slices.js'
import type { Stamp } from '../records/order.js'
import type { Row } from '../records/schema.js'
import { typeOfSchema } from '../types/schema-type.js'
import { timeRounder } from '../types/time-aggregates.js'
import { checkingTimes, conversion, intoMerge, timestampsOf } from './conversions.js'
import { guarding, skippingBadRows } from './failed-rows.js'
import { ForkBuffer } from './fork-buffer.js'
import type { SinkTerminal, TaskOptions, Terminal } from './ports.js'
import { type ChangeConsumer, givingChanges, replacingRows, retracting } from './retractions.js'
import type { Sender } from './shuffle-buffers.js'

export interface WiringParts {
  readonly options: TaskOptions
  readonly calls: Calls
  countsOf(step: string): StepCounts
  senderTo(step: KeyedStep, input: number, origin: string): Sender
  /** Whether a table's sinks are told of no change, since they will be given all its rows. */
  owesListing(stage: string): boolean
}

/** Where a source's rows go in. */
type Entry = Required<Omit<Terminal, 'check'>>

interface End extends Terminal {
  reached: boolean
}

/**
 * What passes a step: a table's new rows and deletions, a table's changes with their old rows, or a stream. `versions` and
 * `changes` make a stream of the other two. A listing is all of a table's rows, on their way to its sinks alone.
 */
type Form = 'rows' | 'changes' | 'stream' | 'listing'

export function wireSource(source: SourceStep, wiringParts: WiringParts): Entry {
  const entry = new Wiring(source, wiringParts).forRows()
  return { ...entry, push: checkingTimes(wiringParts.options, source, entry.push) }
}

export function wireStage({ id, step }: Stage, wiringParts: WiringParts): { emit: Push; emitChange: PushChange } {
  const counts = wiringParts.countsOf(id)
  const wiring = new Wiring(step, wiringParts)
  if (tableKeyOf(step) === undefined || (step.kind === 'aggregate' && step.inEventTime)) {
    const push = wiring.guarded(step, wiring.forRows().push)
    const emit: Push = (row, stamp) => {
      counts.recordsOut++
      push(row, stamp)
    }
    return { emit, emitChange: (_, after, stamp) => emit(after as Row, stamp) }
  }
  const change = wiring.forChanges()
  const emitChange: PushChange = (before, after, stamp) => {
    if (after !== null) counts.recordsOut++
    change(before, after, stamp)
  }
  return { emit: (row, stamp) => emitChange(null, row, stamp), emitChange }
}

export function wireListing({ step }: Stage, wiringParts: WiringParts): Push {
  return new Wiring(step, wiringParts).forListing()
}

class Wiring {
  private readonly ends = new Map<string, End>()
  /** The ends that a table's rows reach as a table's. */
  private readonly rowEnds = new Set<End>()
  private readonly changeEnds = new Map<object, ChangeConsumer>()
  private takesRowsBack = false

  constructor(
    private readonly root: SourceStep | KeyedStep,
    private readonly wiringParts: WiringParts,
  ) {}

  forRows(): Entry {
    const chain = this.chainAfter(this.root, tableKeyOf(this.root) ? 'rows' : 'stream')
    const removable = [...this.rowEnds].filter((end) => end.remove !== undefined)
    const remove = (stamp: Stamp): void => {
      for (const end of removable) end.remove?.(stamp)
    }
    const truncate = (stamp: Stamp): void => {
      for (const end of removable) end.truncate?.(stamp)
    }
    if (removable.length === 0) return { push: chain, remove, truncate }
    // A table's row that is filtered out takes the place of the key's earlier row all the same.
    const push: Push = (row, stamp) => {
      for (const end of removable) end.reached = false
      chain(row, stamp)
      for (const end of removable) if (!end.reached) end.remove?.(stamp)
    }
    return { push, remove, truncate }
  }

  forChanges(): PushChange {
    const { root, wiringParts } = this
    const { counters, onError } = wiringParts.options.plan
    const chain = this.chainAfter(root, 'changes')
    const putIn = this.guarded(root, chain)
    const ends = [...this.changeEnds.values()]
    const endChange = this.guarded(root, (_, stamp) => {
      for (const end of ends) end.endChange(stamp)
    })
    // An old row that fails was set aside when it was new, or was new to an earlier plan. It has then reached no table step.
    const takeBack = onError === 'dead-letter' || !this.takesRowsBack ? skippingBadRows(chain) : putIn
    return retracting({ takeBack, putIn, endChange }, counters)
  }

  forListing(): Push {
    const { counters } = this.wiringParts.options.plan
    const push = this.guarded(this.root, this.chainAfter(this.root, 'listing'))
    if (counters.length === 0) return push
    return (row, stamp) => {
      const counted = counters.map(({ value }) => value)
      push(row, stamp)
      for (const [at, counter] of counters.entries()) counter.value = counted[at]
    }
  }

  guarded({ id }: Step, push: Push): Push {
    const { options, countsOf } = this.wiringParts
    return guarding(ownerOf(id), countsOf(id), options, push)
  }

  /** The steps after a source, a keyed step or a `call`, whose row must reach all of them or none if it can be set aside. */
  private chainAfter(from: Step, form: Form): Push {
    const { plan, keepsBadRecords = true } = this.wiringParts.options
    const forks = [from, ...downstreamOf(plan, from.id).filter((step) => !isKeyed(step))].some(
      (step) => step.kind === 'flatMap' || (plan.consumers.get(step.id)?.length ?? 0) > 1,
    )
    const maySetAside = from.kind === 'source' ? keepsBadRecords : plan.onError === 'dead-letter'
    const held = forks && maySetAside ? new ForkBuffer() : undefined
    const chain = this.after(from, held, form)
    const push = held?.releasing(chain) ?? chain
    const round = timeRounder(from, plan.rowTypes.of(from.id))
    return round ? (row, stamp) => push(round(row), stamp) : push
  }

  private after(from: Step, held: ForkBuffer | undefined, form: Form): Push {
    const edges = this.wiringParts.options.plan.consumers.get(from.id) ?? []
    return fanningOut(edges.flatMap((edge) => this.into(edge, held, form)))
  }

  private into({ step, input }: Edge, held: ForkBuffer | undefined, form: Form): Push[] {
    const hold = (push: Push, check?: Push): Push =>
      held?.holding({ step: step.id, isSink: step.kind === 'sink', push, check }) ?? push
    if (step.kind === 'source') return []
    if (form === 'listing' && step.kind === 'rekey') return [hold(new Wiring(step, this.wiringParts).forListing())]
    if (
      form === 'listing' &&
      ((isKeyed(step) && step.kind !== 'sort') || step.kind === 'versions' || step.kind === 'changes')
    )
      return []
    if (step.kind === 'sink' || isKeyed(step)) {
      const end = this.endAt(step, input)
      if (form === 'changes') return [hold(this.changeEndAt(step, input, end), end.check)]
      if (form === 'rows') this.rowEnds.add(end)
      return [hold(form === 'rows' ? marking(end) : end.push, end.check)]
    }
    if (step.kind === 'versions' || step.kind === 'changes') {
      const counts = this.wiringParts.countsOf(step.id)
      if (form !== 'changes') return [merging('', counts, this.after(step, held, 'stream'))]
      const push = merging('', counts, this.guarded(this.root, this.chainAfter(step, 'stream')))
      const end = step.kind === 'changes' ? givingChanges(push) : replacingRows({ push })
      this.changeEnds.set(step, end)
      return [hold(end.push)]
    }
    if (step.kind !== 'call') return [this.through(step, input, this.after(step, held, form))]
    const { options, countsOf } = this.wiringParts
    return [hold(this.through(step, input, guarding(step.id, countsOf(step.id), options, this.chainAfter(step, form))))]
  }

  private changeEndAt(step: SinkStep | KeyedStep, input: number, end: End): Push {
    const { plan, mode, carrying } = this.wiringParts.options
    // Bounded input gives a sink each key's final row once, so there is no earlier row to replace.
    if (carrying && (step.kind === 'sink' || step.kind === 'sort')) return () => {}
    if (step.kind === 'sink' && mode === 'bounded') return end.push
    const endChange = step.kind === 'sink' ? undefined : this.wiringParts.senderTo(step, input, this.root.id).endChange
    this.takesRowsBack ||= endChange !== undefined
    const check = plan.onError === 'dead-letter' ? end.check : undefined
    const written =
      step.kind === 'sink' && !step.headersOf ? step.schema?.avro.fields.map(({ name }) => name) : undefined
    const taker =
      this.changeEnds.get(end) ?? (endChange ? { push: end.push, endChange } : replacingRows(end, check, written))
    this.changeEnds.set(end, taker)
    const isMuted = (): boolean => this.wiringParts.owesListing(this.root.id)
    return step.kind === 'sink' && isMuted() ? (row, stamp) => isMuted() || taker.push(row, stamp) : taker.push
  }

  private through(step: Exclude<StatelessStep, ToStreamStep>, input: number, next: Push): Push {
    const { options, calls } = this.wiringParts
    const counts = this.wiringParts.countsOf(step.id)
    switch (step.kind) {
      case 'map':
        return mapping(step, counts, next)
      case 'filter':
        return filtering(step, counts, next)
      case 'flatMap':
        return flatMapping(step, counts, next)
      case 'convert': {
        const parseTime = options.values.timeParser(this.root.kind === 'source' ? this.root.formats : [])
        return converting(
          step,
          parseTime,
          conversion(options, step.inputs[0], (rows) => timestampsOf(step, rows)),
          counts,
          next,
        )
      }
      case 'reshape': {
        const convert = conversion(options, step.inputs[0], () => typeOfSchema(step.schema.avro))
        const reshape = options.values.reshaper(step.schema)
        return mapping({ id: step.id, apply: (row) => reshape(convert(row)) }, counts, next)
      }
      case 'call':
        return calls.calling(step, counts, next)
      case 'merge': {
        const ours = [this.root, ...downstreamOf(options.plan, this.root.id).filter((other) => !isKeyed(other))]
        const ways = step.inputs.filter((id) => ours.some((other) => other.id === id)).length
        const merge = merging(ways > 1 ? sortableCount(input) : '', counts, next)
        return intoMerge(options, step, input, merge)
      }
    }
  }

  private endAt(step: SinkStep | KeyedStep, input: number): End {
    const id = `${input} ${step.id}`
    const end = this.ends.get(id) ?? { ...this.terminalAt(step, input), reached: false }
    this.ends.set(id, end)
    return end
  }

  private terminalAt(step: SinkStep | KeyedStep, input: number): Terminal {
    const { root, wiringParts } = this
    const { plan, slice } = wiringParts.options
    const { push, check, remove, truncate } =
      step.kind === 'sink' ? this.sinkOf(step) : wiringParts.senderTo(step, input, root.id)
    const watched = plan.fieldTrackers.get(fieldTrackerKey(step, input))?.watching(push) ?? push
    const stage = plan.stages.find(({ id }) => id === step.id)
    const times = slice && sliceBetween(plan, slice, root.id, stage)
    if (times === undefined) return { push: watched, check, remove, truncate }
    const holds = ({ time }: Stamp): boolean => time >= times.from && time < times.until
    return {
      push: (row, stamp) => holds(stamp) && watched(row, stamp),
      check: check && ((row, stamp) => holds(stamp) && check(row, stamp)),
      remove: remove && ((stamp) => holds(stamp) && remove(stamp)),
      truncate: truncate && ((stamp) => holds(stamp) && truncate(stamp)),
    }
  }

  private sinkOf(step: SinkStep): Terminal {
    const { root } = this
    const { options } = this.wiringParts
    const stateful = root.kind !== 'source'
    const sink = options.sink(step, { id: root.id, stateful, keyFields: resultKeyOf(root) })
    const counts = this.wiringParts.countsOf(step.id)
    const { schema, formats } = step
    const convert = schema && conversion(options, step.id, () => typeOfSchema(schema.avro), formats)
    const addressOf = addresser(step)
    const bare = messageFieldRemover(options.plan, step)
    const refusing =
      (take: SinkTerminal['push'], counted: 0 | 1): Push =>
      (row, stamp) => {
        try {
          const address = addressOf?.(row)
          take(convert?.(row, stamp.time) ?? bare?.(row) ?? row, stamp, address)
        } catch (error) {
          throw refusal(step.id, stamp.key, stamp.time, error)
        }
        counts.recordsIn += counted
        counts.recordsOut += counted
      }
    const remove = (stamp: Stamp): void => {
      try {
        sink.remove?.(stamp)
      } catch (error) {
        throw stepError(step.id, stamp.key, stamp.time, error)
      }
    }
    return { push: refusing(sink.push, 1), check: sink.check && refusing(sink.check, 0), remove: sink.remove && remove }
  }
}

function marking(end: End): Push {
  return (row, stamp) => {
    end.reached = true
    end.push(row, stamp)
  }
}
