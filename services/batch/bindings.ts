/** From the names of a topology's sources and sinks, and what the user bound them to, to a replay's ports. */
import { realpathSync, statSync } from 'node:fs'
import { relative, sep } from 'node:path'
import { WINDOW_FIELDS } from '../engine/aggregates/result-rows.js'
import { UsageError } from '../engine/errors.js'
import { fieldsUsed } from '../engine/plan/fields.js'
import type { Plan } from '../engine/plan/plan.js'
import type { SinkStep, SourceStep } from '../engine/plan/steps.js'
import type { Format } from '../engine/schema.js'
import { asFileFormat, knownExtension } from '../formats/files/choose.js'
import type { IfExists } from '../formats/files/formats.js'
import { type OutputPlan, openOutputs, planOutput } from '../formats/files/output.js'
import { isHidden, isStandardInput } from '../formats/files/read/expand.js'
import { destinationOf, isStream } from '../formats/files/write/file-output.js'
import { bindsItself } from '../formats/sql/formats.js'
import { driver as sinkDriver } from './file-sink.js'
import { type FileSource, fileSource } from './file-source.js'
import type { Ports } from './ports.js'

export interface Bindings {
  /** For each source: a file, a folder, a pattern or `-`, or several, which are read in that order. */
  readonly in?: Readonly<Record<string, string | readonly string[]>>
  /** For each sink: a file, a folder, `-`, or files named after a field, as in `out/{symbol}.csv`. */
  readonly out?: Readonly<Record<string, string>>
  /** The format of inputs and outputs whose names do not tell it: `csv`, `tsv`, `jsonl`, `json`, `xml` or `avro`. */
  readonly inFormat?: string
  readonly outFormat?: string
  /** What to do with an output folder or table that already holds data. */
  readonly ifExists?: IfExists
  /** Bad records are kept in this file, as JSON Lines. Without it, the first one fails the replay. */
  readonly rejects?: string
}

export async function bindPorts(plan: Plan, bindings: Bindings): Promise<Ports> {
  const inputs = boundTo(plan, plan.sources, bindings.in).map((binding) => [binding ?? []].flat())
  const outputs = boundTo(plan, plan.sinks, bindings.out).map((binding, index) =>
    outputOf(plan, plan.sinks[index], binding, bindings),
  )
  if (inputs.flat().filter(isStandardInput).length > 1) {
    throw new UsageError('Standard input can be read only once. Bind the other inputs to files.')
  }
  const sources: FileSource[] = []
  for (const [index, source] of plan.sources.entries()) {
    const binding = inputs[index]
    sources.push(
      await fileSource({
        binding,
        format: declaredFormat(source, binding.length > 0),
        formatName: binding.every(knownExtension) ? undefined : bindings.inFormat,
        schema: source.schema?.avro,
        expected: source.schema ? undefined : fieldsUsed(plan, source).named,
      }),
    )
  }
  const { rejects } = bindings
  const all = rejects === undefined ? outputs : [...outputs, planOutput({ binding: rejects, formatName: 'jsonl' })]
  return {
    sources,
    sinks: outputs.map((setup) => ({ driver: sinkDriver, setup })),
    keepsRejects: rejects !== undefined,
    open() {
      refuseOutputsInside(inputs.flat(), all)
      return openOutputs(
        all,
        sources.flatMap(({ paths }) => paths),
      )
    },
  }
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

function declaredFormat({ formats }: SourceStep | SinkStep, isBound: boolean): Format | undefined {
  return formats.find(isBound ? asFileFormat : bindsItself)
}

function outputOf(plan: Plan, sink: SinkStep, binding: string | undefined, bindings: Bindings): OutputPlan {
  const hasWindows = plan.stages.some(({ step }) =>
    step.kind === 'join' ? 'window' in step.reach && step.reach.window : 'window' in step && step.window,
  )
  return planOutput({
    binding,
    format: declaredFormat(sink, binding !== undefined),
    formatName: knownExtension(binding ?? '') ? undefined : bindings.outFormat,
    schema: sink.schema?.avro,
    times: hasWindows ? WINDOW_FIELDS : undefined,
    ifExists: bindings.ifExists,
  })
}

/** The next run would read such an output as more input. */
function refuseOutputsInside(inputs: readonly string[], outputs: readonly OutputPlan[]): void {
  const folders = inputs.filter((path) => statSync(path, { throwIfNoEntry: false })?.isDirectory())
  for (const folder of folders) {
    for (const output of outputs) {
      if (output.kind !== 'file' || (!output.folder && isStream(output.path))) continue
      // A way that leaves the folder starts with `..`, which counts as hidden too.
      if (relative(realpathSync(folder), destinationOf(output.path)).split(sep).some(isHidden)) continue
      throw new UsageError(`${output.path} is inside the input folder ${folder}. Write the output somewhere else.`)
    }
  }
}
