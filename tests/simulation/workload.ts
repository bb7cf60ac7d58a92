/** A random topology of the model's, with its input as Kafka records and the model as its oracle. */
import { isDeepStrictEqual } from 'node:util'
import { build } from '../engine/model/build.js'
import { timeOf } from '../engine/model/events.js'
import { randomInput, randomScale, randomSpec } from '../engine/model/generate.js'
import { linesOf, textOf } from '../engine/model/lines.js'
import { model, rootsOf, TooLarge } from '../engine/model/model.js'
import type { Input, Message, Node, Spec } from '../engine/model/spec.js'
import { isTableStep } from '../engine/model/tables.js'
import type { NewRecord } from './kafka/cluster.js'
import type { World } from './world.js'

export const APP = 'random'

type Source = Extract<Node, { op: 'source' }>

interface Feed {
  source: Source
  partition: number
  records: NewRecord[]
  /** The offset of each record that has been written. */
  offsets: number[]
}

/** A table's row in a topic has all of its key, and here a message's key spells one text. */
function canBeSent({ tableKey = [] }: Source, message: Message) {
  if ('remove' in message) return String(tableKey) === 'k' && message.remove[0] !== null
  return tableKey.every((field) => (message.row as any)?.[field] !== null)
}

export class Workload {
  readonly spec: Spec
  readonly topology: ReturnType<typeof build>
  readonly feeds: Feed[]
  private readonly input: Input
  /** The time of the record that ends each partition of a live job, and so closes every window. */
  private readonly farFuture: number
  /** Those that a job finds late if it takes every jump in time at once. */
  private readonly mayBeLate: string[]

  constructor(private readonly world: World) {
    const { random, kafka } = world
    const scale = randomScale(random)
    this.spec = randomSpec(random, scale, random.chance(0.2))
    const sources = this.spec.nodes.filter((node) => node.op === 'source')
    this.farFuture = scale.origin + 1e5 * scale.unit
    this.topology = build(this.spec, (row) => row.s !== 'end')
    for (let size = random.pick([24, 48, 48, 150]); ; size = Math.floor(size / 2)) {
      const all = randomInput(random, this.spec, scale, size, false)
      const sendable = (source: Source) =>
        all.get(source.name)!.map((messages) => messages.filter((each) => canBeSent(source, each)))
      this.input = new Map(sources.map((source) => [source.name, sendable(source)]))
      try {
        this.mayBeLate = model(this.spec, this.input).late
        break
      } catch (error) {
        if (!(error instanceof TooLarge)) throw error
      }
    }
    this.feeds = sources.flatMap((source) => {
      const partitions = this.input.get(source.name)!
      kafka.createTopic(source.name, partitions.length)
      return partitions.map((messages, partition) => ({
        source,
        partition,
        records: this.recordsOf(source, messages),
        offsets: [],
      }))
    })
    for (const at of this.spec.sinks.keys()) kafka.createTopic(`out${at}`, random.int(1, 2))
    // The model has all of a reference table from the start.
    const looksUp = this.spec.nodes.some((node) => node.op === 'join' && node.reach.kind === 'reference')
    for (const feed of this.feeds) while ((this.spec.bounded || (looksUp && !feed.source.timed)) && this.write(feed));
  }

  private recordsOf({ timed, tableKey }: Source, messages: Message[]): NewRecord[] {
    const last: Message = { row: { k: 'end', j: 99, v: 99, s: 'end', ts: this.farFuture }, timestamp: this.farFuture }
    return [...messages, ...(timed && !this.spec.bounded ? [last] : [])].map((message) => ({
      key: 'remove' in message ? String(message.remove[0]) : String(tableKey) === 'k' ? message.row?.k : null,
      value: 'row' in message && message.row ? JSON.stringify(message.row) : null,
      timestamp: message.timestamp,
    }))
  }

  /** Writes a few more records, some in a transaction and some after an aborted copy. Gives false when none is left. */
  private write({ source: { name }, partition, records, offsets }: Feed, most = 4): boolean {
    const { kafka, random } = this.world
    const next = records.slice(offsets.length, offsets.length + random.int(1, most))
    if (next.length === 0) return false
    const producer = random.chance(0.3) ? kafka.transactions.newProducer() : undefined
    if (producer && random.chance(0.4)) {
      kafka.write(name, partition, next, producer)
      kafka.endTransaction(name, partition, producer, false)
    }
    const first = kafka.write(name, partition, next, producer)
    if (producer) kafka.endTransaction(name, partition, producer, true)
    offsets.push(...next.map((_, index) => first + index))
    return true
  }

  /** Gives false when all has been written. */
  writeSome(): boolean {
    const open = this.feeds.filter(({ records, offsets }) => offsets.length < records.length)
    return open.length > 0 && this.write(this.world.random.pick(open))
  }

  /** The records that the job has kept, as the model names them. */
  private kept(kind: 'late' | 'dead-letters'): string[] {
    const { kafka } = this.world
    const records = kafka.topic(`${APP}-${kind}`) ? kafka.committed(`${APP}-${kind}`) : []
    const places = records.map(({ headers }) => {
      const [name, partition, offset] = ['source', 'partition', 'offset'].map((field) =>
        String(new Map(headers).get(`tidemark.${field}`)),
      )
      const feed = this.feeds.find((each) => each.source.name === name && each.partition === Number(partition))!
      return `${name} ${partition} ${feed.offsets.indexOf(Number(offset))}`
    })
    return places.sort()
  }

  private expected?: { late: string[]; outputs: string[][]; bad: string[] }

  /** How what has been committed differs from the model's answer. */
  differences(): string[] {
    const { spec, world } = this
    const late = this.kept('late')
    // Whether a jump in time has been confirmed when a record comes depends on timing, so the job's own verdicts are taken.
    if (!isDeepStrictEqual(late, this.expected?.late)) {
      const { outputs, bad } = model(spec, this.input, new Set(late))
      const lines = outputs.map((events, at) =>
        linesOf(
          spec,
          spec.sinks[at],
          events.map((event) => ({ key: textOf(event.key), value: event.row, time: Math.floor(timeOf(event)) })),
        ),
      )
      this.expected = { late, outputs: lines, bad: bad.sort() }
    }
    const actual = spec.sinks.map((sink, at) => {
      const messages = world.kafka.committed(`out${at}`).map(({ key, value, headers }) => ({
        key: key?.length ? String(key) : null,
        value: JSON.parse(String(value)),
        time: Number(String(new Map(headers).get('tidemark.time'))),
      }))
      return linesOf(
        spec,
        sink,
        messages.filter(({ time }) => time !== this.farFuture || isTableStep(rootsOf(sink)[0])),
      )
    })
    return [
      ...unlike('late', late, this.mayBeLate).filter((line) => line.includes('extra')),
      ...unlike('bad', this.kept('dead-letters'), this.expected!.bad),
      ...actual.flatMap((lines, at) => unlike(`out${at}`, lines, this.expected!.outputs[at])),
    ]
  }
}

/** A tombstone needs a key. */
const KEYLESS_TOMBSTONE = /^null at [^:]*: null$/

function unlike(what: string, actual: string[], expected: string[]): string[] {
  const surplus = new Map<string, number>()
  for (const line of actual) surplus.set(line, (surplus.get(line) ?? 0) + 1)
  for (const line of expected.filter((each) => !KEYLESS_TOMBSTONE.test(each)))
    surplus.set(line, (surplus.get(line) ?? 0) - 1)
  return [...surplus].flatMap(([line, count]) =>
    count === 0 ? [] : `${what} has ${count > 0 ? 'an extra' : 'lost'} ${line}`,
  )
}
