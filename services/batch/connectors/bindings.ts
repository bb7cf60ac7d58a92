/** From the names of a topology's sources and sinks, and what the user bound them to, to a replay's ports. */

import { statSync } from 'node:fs'
import { devNull } from 'node:os'
import { relative, sep } from 'node:path'
import { WINDOW_FIELDS } from '../../engine/aggregates/result-rows.js'
import { UsageError } from '../../engine/diagnostics/errors.js'
import type { TimeRange } from '../../engine/plan/missed-input.js'
import type { Plan } from '../../engine/plan/plan.js'
import { fieldsUsed } from '../../engine/plan/projection.js'
import type { SinkStep, SourceStep } from '../../engine/plan/steps.js'
import { firstNeeded, rangeAround } from '../../engine/plan/time-slices.js'
import type { Format } from '../../engine/records/schema.js'
import { likelyTypeOf } from '../../engine/types/guessed-types.js'
import { checkJoinKeys } from '../../engine/types/join-keys.js'
import { refuseBareCounts } from '../../engine/types/raw-time-counts.js'
import { refuseLostTimes, refuseMixedTimes } from '../../engine/types/schemaless-times.js'
import { UNKNOWN, type ValueType } from '../../engine/types/value-type.js'
import { capturedFormatOf } from '../../formats/debezium/format.js'
import { asFileFormat, knownExtension } from '../../formats/files/format-table.js'
import type { IfExists } from '../../formats/files/formats.js'
import { type OutputPlan, openOutputs, planOutput } from '../../formats/files/output.js'
import type { InputFile, TimeSlice } from '../../formats/files/read/contract.js'
import { isHidden, isStandardInput } from '../../formats/files/read/globs.js'
import { destinationOf, isStream } from '../../formats/files/write/file-output.js'
import { refuseOverDatabase } from '../../formats/files/write/overwrite-checks.js'
import type { RegistryConfig } from '../../formats/registry/config.js'
import { isS3Url } from '../../formats/s3/url.js'
import { filesOf } from '../../formats/sql/connection.js'
import { bindsItself } from '../../formats/sql/formats.js'
import { newJsonSeen } from '../../formats/sql/json-scalars.js'
import type { KafkaConfig } from '../../kafka/config.js'
import { dividedByTopic, driver as sinkDriver } from './file-sink.js'
import { fileSource } from './file-source.js'
import { refuseIgnoredDumpField } from './ignored-dump-field.js'
import type { TopicSink } from './kafka-sink.js'
import type { TopicBinding } from './kafka-source.js'
import type { Ports, SourcePort } from './ports.js'

export interface Bindings extends TimeRange {
  /** For each source: a file, a folder, a pattern or `-`, or several, which are read in that order. Or `kafka:TOPIC`. */
  readonly in?: Readonly<Record<string, string | readonly string[]>>
  /** For each sink: a file, a folder, `-`, `kafka:TOPIC`, or files named after a field, as in `out/{symbol}.csv`. */
  readonly out?: Readonly<Record<string, string>>
  /** The format of inputs and outputs whose names do not tell it: `csv`, `tsv`, `jsonl`, `json`, `xml`, `avro`, `parquet` or `xlsx`. */
  readonly inFormat?: string
  readonly outFormat?: string
  /** What to do with an output folder or table that already holds data. */
  readonly ifExists?: IfExists
  /** Bad records are kept in this file, as JSON Lines. Without it, the first one fails the replay. */
  readonly rejects?: string
  /** Reads only so many of the latest records of each source that is bound to topics. A table is read whole. */
  readonly sample?: number
  /** Where the topics are. */
  readonly kafka?: KafkaConfig
  readonly registry?: RegistryConfig
}

const TOPIC_PREFIX = 'kafka:'

export const isTopicBinding = (binding: string | undefined): binding is `kafka:${string}` =>
  binding?.startsWith(TOPIC_PREFIX) === true

/** `moduleFiles` are those that the topology was compiled from. `cutOf` gives the time up to which a snapshot has a source's records. */
export async function bindPorts(
  plan: Plan,
  bindings: Bindings,
  signal: AbortSignal,
  moduleFiles: readonly string[] = [],
  cutOf: (source: SourceStep) => number | undefined = () => undefined,
): Promise<Ports> {
  const inputs = boundTo(plan, plan.sources, bindings.in).map((binding) => [binding ?? []].flat())
  const bound = boundTo(plan, plan.sinks, bindings.out)
  const files = bound.map((binding, index) =>
    isTopicBinding(binding) ? undefined : outputOf(plan, plan.sinks[index], binding, bindings),
  )
  if (inputs.flat().filter(isStandardInput).length > 1) {
    throw new UsageError('Standard input can be read only once. Bind the other inputs to files.')
  }
  const both = bound.filter(isTopicBinding).find((binding) => inputs.flat().includes(binding))
  if (both) throw new UsageError(`${both} is both an input and an output. Write to another topic.`)
  const topicOf = (binding: string): TopicBinding => {
    const { kafka, registry } = bindings
    if (kafka === undefined) throw new UsageError(`Say where ${binding} is, with the option kafka: { brokers }.`)
    return { kafka, messages: { registry }, topic: binding.slice(TOPIC_PREFIX.length) }
  }

  const jsonSeen = files.some((output) => output?.kind === 'table') ? newJsonSeen() : undefined
  const sources: SourcePort[] = []
  const paths: (readonly string[])[] = []
  /** With each one's `partialType`. */
  const untyped = new Map<SourceStep, ValueType | undefined>()
  let tellsEmptyFromNull = true
  for (const [index, source] of plan.sources.entries()) {
    const binding = inputs[index]
    if (binding.some(isTopicBinding)) {
      if (!binding.every(isTopicBinding))
        throw new UsageError(`The source "${source.name}" reads topics or files, and not both.`)
      const selection = binding.map((each) => each.slice(TOPIC_PREFIX.length) || (source.topics ?? source.name)).join()
      // It may have been loaded from cells with no schema.
      tellsEmptyFromNull &&= source.schema !== undefined
      const { topicSource } = await import('./kafka-source.js')
      const part = { from: rangeAround(plan, bindings).from, sample: bindings.sample, cut: cutOf(source) }
      sources.push(await topicSource(topicOf(TOPIC_PREFIX + selection), source, part, signal))
      continue
    }
    const { schema, meta } = source
    if (capturedFormatOf(source)) {
      const { capturedFiles } = await import('./debezium-source.js')
      const port = await capturedFiles({
        binding,
        format: declaredFormat(source, true),
        formatName: binding.every(knownExtension) ? undefined : bindings.inFormat,
      })
      sources.push(port)
      paths.push(port.paths)
      continue
    }
    const port = await fileSource({
      binding,
      format: declaredFormat(source, binding.length > 0),
      formatName: binding.every(knownExtension) ? undefined : bindings.inFormat,
      schema:
        meta && schema
          ? (await import('../../formats/messages/message-fields.js')).withKeptFields(schema.avro, meta.as)
          : schema?.avro,
      expected: schema ? undefined : fieldsUsed(plan, source).named.filter((path) => path.split('.')[0] !== meta?.as),
      jsonSeen,
      slice: sliceOf(plan, source, bindings),
    })
    if (source.tableKey) {
      const remedy = (field: string): string =>
        `Give table "${source.name}" the option meta: ${JSON.stringify(field)}, so that it reads the field.`
      await refuseIgnoredDumpField(port.files, { key: source.tableKey, known: meta?.as }, remedy)
    }
    sources.push(port)
    paths.push(port.paths)
    tellsEmptyFromNull &&= port.tellsEmptyFromNull
    if (port.type) plan.rowTypes.learnInput(source.id, port.type)
    else if (!schema) {
      untyped.set(source, port.partialType)
      plan.rowTypes.untypedFiles.set(source.id, valuesIn(port.files))
    }
  }
  checkJoinKeys(plan)
  refuseBareCounts(plan)
  for (const [source, stated] of untyped) {
    refuseLostTimes(plan, source, UNKNOWN)
    if (stated) refuseMixedTimes(plan, source, stated)
  }
  for (const [index, file] of files.entries()) {
    if (file?.kind !== 'file' || file.schema) continue
    const { id } = plan.sinks[index]
    files[index] = { ...file, rowType: plan.rowTypes.of(id), likelyType: likelyTypeOf(plan, id) }
  }
  const topics: (TopicSink | undefined)[] = []
  for (const [index, binding] of bound.entries()) {
    if (!isTopicBinding(binding)) continue
    const { TopicSink } = await import('./kafka-sink.js')
    topics[index] = await TopicSink.bind(
      topicOf(binding),
      plan,
      plan.sinks[index],
      bindings.ifExists === 'append',
      signal,
    )
  }

  const connections = [
    ...plan.sources.filter((_, index) => inputs[index].length === 0),
    ...plan.sinks.filter((_, index) => bound[index] === undefined),
  ].flatMap(({ formats }) => formats.find(bindsItself)?.connection ?? [])
  const { rejects } = bindings
  const all = files.filter((output) => output !== undefined)
  if (rejects !== undefined) all.push(planOutput({ binding: rejects, formatName: 'jsonl' }))
  return {
    sources,
    sinks: files.map(
      (setup, index) =>
        topics[index]?.port ?? { driver: sinkDriver, setup: { ...setup, tellsEmptyFromNull, jsonSeen } },
    ),
    keepsRejects: rejects !== undefined,
    async open() {
      refuseOutputsInside(inputs.flat(), all)
      for (const connection of connections) refuseOverDatabase(all, connection, filesOf(connection))
      const opened = await openOutputs(all, [...paths.flat(), ...moduleFiles], signal)
      const writers = [...opened.writers]
      for (const [index, topic] of topics.entries()) if (topic) writers.splice(index, 0, topic)
      return {
        writers,
        async commit() {
          for (const topic of topics) await topic?.publish()
          await opened.commit()
        },
        abort() {
          for (const topic of topics) topic?.close()
          return opened.abort()
        },
      }
    },
  }
}

function valuesIn(files: readonly InputFile[]): 'text' | 'any' | 'empty' {
  const filled = files.filter(({ size, path }) => size !== 0 && path !== devNull)
  if (filled.length === 0) return files.length === 0 ? 'any' : 'empty'
  return filled.every(({ format }) => format.kind === 'csv') ? 'text' : 'any'
}

/** What each source or sink is bound to. Only one that names a database may be left out. */
function boundTo<Binding extends string | readonly string[]>(
  plan: Plan,
  steps: readonly (SourceStep | SinkStep)[],
  given: Readonly<Record<string, Binding>> = {},
): (Binding | undefined)[] {
  const [what, flag] = steps === plan.sources ? ['source', '--in'] : ['sink', '--out']
  const names = steps.map(({ name }) => name)
  const unknown = Object.keys(given).find((name) => !names.includes(name))
  if (unknown !== undefined) {
    throw new UsageError(`Topology "${plan.name}" has no ${what} "${unknown}". Its ${what}s: ${names.join(', ')}.`)
  }
  return steps.map(({ name, formats }) => {
    const binding = Object.hasOwn(given, name) ? given[name] : undefined
    const paths: readonly unknown[] = [binding ?? []].flat()
    if (paths.length > 0 ? !paths.includes('') : formats.some(bindsItself)) return binding
    const others = what === 'sink' ? ', or - for standard output, or /dev/null to discard it' : ''
    throw new UsageError(`The ${what} "${name}" is not bound. Add ${flag} ${name}=FILE${others}.`)
  })
}

/** The event times that a source's rows are needed for, if not all. */
function sliceOf(plan: Plan, { id, time, tableKey }: SourceStep, range: TimeRange): TimeSlice | undefined {
  // A table's rows from before the slice still hold in it.
  const from = tableKey ? -Infinity : firstNeeded(plan, id, range.from ?? -Infinity)
  const { until = Infinity } = rangeAround(plan, range)
  if (time === undefined || (from === -Infinity && until === Infinity)) return undefined
  return { from, until, field: typeof time === 'string' ? time : undefined }
}

function declaredFormat({ formats }: SourceStep | SinkStep, isBound: boolean): Format | undefined {
  return formats.find(isBound ? asFileFormat : bindsItself)
}

function outputOf(plan: Plan, sink: SinkStep, binding: string | undefined, bindings: Bindings): OutputPlan {
  const hasWindows = plan.stages.some(({ step }) =>
    step.kind === 'join' ? 'window' in step.reach && step.reach.window : 'window' in step && step.window,
  )
  const output = planOutput({
    binding,
    format: declaredFormat(sink, binding !== undefined),
    formatName: knownExtension(binding ?? '') ? undefined : bindings.outFormat,
    schema: sink.schema?.avro,
    times: hasWindows ? WINDOW_FIELDS : undefined,
    ifExists: bindings.ifExists,
  })
  return sink.topicOf ? dividedByTopic(output, sink.name) : output
}

/** The next run would read such an output as more input. */
function refuseOutputsInside(inputs: readonly string[], outputs: readonly OutputPlan[]): void {
  // Any name in a bucket may be a folder too.
  const folders = inputs.filter((path) => isS3Url(path) || statSync(path, { throwIfNoEntry: false })?.isDirectory())
  for (const folder of folders) {
    for (const output of outputs) {
      if (output.kind !== 'file' || (!output.folder && isStream(output.path))) continue
      const way = relative(destinationOf(folder), destinationOf(output.path))
      // A way that leaves the folder starts with `..`, which counts as hidden too.
      if (way.split(sep).some(isHidden) || (way === '' && !output.folder)) continue
      throw new UsageError(`${output.path} is inside the input folder ${folder}. Write the output somewhere else.`)
    }
  }
}
