/** Turns the stateless steps after a source or stage into one chain of pushes, up to the shuffles and sinks where they end. */
import { addresser, messageFieldRemover } from '../operators/addressing.js'
import type { Calls } from '../operators/call.js'
import { converting } from '../operators/convert.js'
import { refusal, stepError } from '../operators/failures.js'
import type { Push } from '../operators/operator.js'
import { fanningOut, filtering, flatMapping, mapping, merging } from '../operators/stateless.js'
import type { StepCounts } from '../operators/step-counts.js'
import type { Stamp } from '../order.js'
import { downstreamOf, type Edge, type Stage, tableKeyOf } from '../plan/plan.js'
import { sightingsKey } from '../plan/sightings.js'
import { sliceBetween } from '../plan/slices.js'
import {
  isKeyed,
  type KeyedStep,
  type SinkStep,
  type SourceStep,
  type StatelessStep,
  type Step,
} from '../plan/steps.js'
import { sortableCount } from '../sortable.js'
import { typeOfSchema } from '../types/schema-type.js'
import { checkingTimes, conversion, intoMerge, timestampsOf } from './conversions.js'
import { guarding } from './failed-rows.js'
import { HeldRows } from './held-rows.js'
import type { SinkTerminal, TaskOptions, Terminal } from './ports.js'

export interface Fittings {
  readonly options: TaskOptions
  readonly calls: Calls
  countsOf(step: string): StepCounts
  /** The senders to each stage of a keyed step. */
  sendersTo(step: KeyedStep, input: number): Terminal[]
}

/** Where a source's or a stage's rows go in. */
type Entry = Required<Omit<Terminal, 'check'>>

interface End extends Terminal {
  reached: boolean
}

export function wireSource(source: SourceStep, fittings: Fittings): Entry {
  const entry = new Wiring(source, source.id, 'all', fittings).terminal()
  return { ...entry, push: checkingTimes(fittings.options, source, entry.push) }
}

export function wireStage(stage: Stage, fittings: Fittings): Push {
  const counts = fittings.countsOf(stage.id)
  const push = guarding(
    stage.step.id,
    counts,
    fittings.options,
    new Wiring(stage.step, stage.id, stage.feeds, fittings).terminal().push,
  )
  return (row, stamp) => {
    counts.recordsOut++
    push(row, stamp)
  }
}

class Wiring {
  private readonly ends = new Map<string, End[]>()
  private readonly isTable: boolean

  constructor(
    private readonly root: SourceStep | KeyedStep,
    private readonly originId: string,
    private readonly feeds: Stage['feeds'],
    private readonly fittings: Fittings,
  ) {
    this.isTable = tableKeyOf(root) !== undefined
  }

  terminal(): Entry {
    const chain = this.chainAfter(this.root)
    const removable = [...this.ends.values()].flat().filter((end) => end.remove !== undefined)
    const remove = (stamp: Stamp): void => {
      for (const end of removable) end.remove?.(stamp)
    }
    if (!this.isTable || removable.length === 0) return { push: chain, remove }
    // A table's row that is filtered out takes the place of the key's earlier row all the same.
    const push: Push = (row, stamp) => {
      for (const end of removable) end.reached = false
      chain(row, stamp)
      for (const end of removable) if (!end.reached) end.remove?.(stamp)
    }
    return { push, remove }
  }

  /** The steps after a source, a keyed step or a `call`, whose row must reach all of them or none if it can be set aside. */
  private chainAfter(from: Step): Push {
    const { plan, keepsBadRecords = true } = this.fittings.options
    const forks = [from, ...downstreamOf(plan, from.id).filter((step) => !isKeyed(step))].some(
      (step) => step.kind === 'flatMap' || (plan.consumers.get(step.id)?.length ?? 0) > 1,
    )
    const maySetAside = from.kind === 'source' ? keepsBadRecords : plan.onError === 'dead-letter'
    const held = forks && maySetAside ? new HeldRows() : undefined
    const chain = this.after(from, held)
    return held?.releasing(chain) ?? chain
  }

  private after(from: Step, held: HeldRows | undefined): Push {
    const edges = this.fittings.options.plan.consumers.get(from.id) ?? []
    return fanningOut(edges.filter(({ step }) => this.leadsOn(step)).flatMap((edge) => this.into(edge, held)))
  }

  private leadsOn(step: Step): boolean {
    if (this.feeds === 'all') return true
    const reached = isKeyed(step) ? [step] : [step, ...downstreamOf(this.fittings.options.plan, step.id)]
    return reached.some((end) => (this.feeds === 'sinks' ? end.kind === 'sink' : isKeyed(end)))
  }

  private into({ step, input }: Edge, held: HeldRows | undefined): Push[] {
    const hold = (push: Push, check?: Push): Push =>
      held?.holding({ step: step.id, isSink: step.kind === 'sink', push, check }) ?? push
    if (step.kind === 'source') return []
    if (step.kind === 'sink' || isKeyed(step))
      return this.endsAt(step, input).map((end) => hold(this.isTable ? marking(end) : end.push, end.check))
    if (step.kind !== 'call') return [this.through(step, input, this.after(step, held))]
    const { options, countsOf } = this.fittings
    return [hold(this.through(step, input, guarding(step.id, countsOf(step.id), options, this.chainAfter(step))))]
  }

  private through(step: StatelessStep, input: number, next: Push): Push {
    const { options, calls } = this.fittings
    const counts = this.fittings.countsOf(step.id)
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

  private endsAt(step: SinkStep | KeyedStep, input: number): End[] {
    const id = `${input} ${step.id}`
    let ends = this.ends.get(id)
    if (ends === undefined) {
      const terminals = step.kind === 'sink' ? [this.sinkOf(step)] : this.fittings.sendersTo(step, input)
      const { plan, slice } = this.fittings.options
      const stages = plan.stages.filter((stage) => stage.step === step)
      const sightings = plan.sightings.get(sightingsKey(step, input))
      ends = terminals.map(({ push, check, remove }, at) => {
        const watched = sightings?.watching(push) ?? push
        const times = slice && sliceBetween(plan, slice, this.originId, stages[at])
        if (times === undefined) return { push: watched, check, remove, reached: false }
        const holds = ({ time }: Stamp): boolean => time >= times.from && time < times.until
        return {
          push: (row, stamp) => holds(stamp) && watched(row, stamp),
          check: check && ((row, stamp) => holds(stamp) && check(row, stamp)),
          remove: remove && ((stamp) => holds(stamp) && remove(stamp)),
          reached: false,
        }
      })
      this.ends.set(id, ends)
    }
    return ends
  }

  private sinkOf(step: SinkStep): Terminal {
    const { root } = this
    const { options } = this.fittings
    const stateful = root.kind !== 'source'
    const sink = options.sink(step, { id: this.originId, stateful, keyFields: stateful ? root.keys[0] : root.tableKey })
    const counts = this.fittings.countsOf(step.id)
    const { schema, formats } = step
    const convert = schema && conversion(options, step.id, () => typeOfSchema(schema.avro), formats)
    const addressOf = addresser(step)
    const bare = messageFieldRemover(options.plan, step)
    const refusing =
      (take: SinkTerminal['push']): Push =>
      (row, stamp) => {
        try {
          const address = addressOf?.(row)
          take(convert?.(row, stamp.time) ?? bare?.(row) ?? row, stamp, address)
        } catch (error) {
          throw refusal(step.id, stamp.key, stamp.time, error)
        }
      }
    const write = refusing(sink.push)
    const push: Push = (row, stamp) => {
      write(row, stamp)
      counts.recordsIn++
      counts.recordsOut++
    }
    const remove = (stamp: Stamp): void => {
      try {
        sink.remove?.(stamp)
      } catch (error) {
        throw stepError(step.id, stamp.key, stamp.time, error)
      }
    }
    // Bounded input gives each key's final row once, so there is no earlier row to remove.
    const removes = sink.remove !== undefined && !(stateful && options.mode === 'bounded')
    return { push, check: sink.check && refusing(sink.check), remove: removes ? remove : undefined }
  }
}

function marking(end: End): Push {
  return (row, stamp) => {
    end.reached = true
    end.push(row, stamp)
  }
}
