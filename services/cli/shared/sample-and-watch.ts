/** Replays for trying a topology out: `--sample` and `--watch`. Both show each sink's first rows. */

import { statSync } from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'
import { type ReplayOptions, replay } from '../../batch/api.js'
import { isTopicBinding } from '../../batch/connectors/bindings.js'
import { CancelledError, TidemarkError, UsageError } from '../../engine/diagnostics/errors.js'
import type { ReplayReport } from '../../engine/reports/job.js'
import { expand, isStandardInput } from '../../formats/files/read/globs.js'
import { parseJson } from '../../formats/json/parse.js'
import { printJson } from '../../formats/json/print-any.js'
import { bindsItself } from '../../formats/sql/formats.js'
import { loadPlan, programOf } from '../../program.js'
import { endedBySignals } from '../terminal/interrupt.js'
import { counted, plain, table } from '../terminal/print.js'

const POLL_MS = 200
const WIDEST_CELL = 40

export interface Trial {
  readonly topology: string
  readonly options: ReplayOptions
  readonly watches: boolean
  readonly signal: AbortSignal
  onEnd(report: ReplayReport | undefined): void
}

export async function tryOut(trial: Trial): Promise<void> {
  const { options, signal } = trial
  const inputs = Object.values(options.in ?? {}).flat()
  refuseMisfits(trial, inputs)
  const modules = new Set([trial.topology])
  if (!trial.watches) return endedBySignals(() => once(trial, options, modules))
  const look = (): Map<string, string> => versionsOf([...modules, ...inputs.filter((input) => !isTopicBinding(input))])
  for (let { ifExists } = options; ; ) {
    const [startedAt, before] = [Date.now(), look()]
    try {
      await endedBySignals(() => once(trial, { ...options, ifExists }, modules))
      // What it finds in its outputs from now on is its own.
      ifExists = 'replace'
    } catch (error) {
      if (error instanceof CancelledError) return
      if (!(error instanceof TidemarkError)) throw error
      console.error(plain(`tidemark: ${error.message}`))
      // A module that does not compile has no list of files, but its errors name them.
      for (const [, path] of error.message.matchAll(/^(?: {2})?(\S.*?\.m?[jt]s)(?::\d+:\d+:| does not compile)/gm))
        modules.add(path)
    }
    console.error('Watching for changes. Ctrl-C ends it.')
    const known = new Map([...[...look()].filter(([, version]) => Number.parseFloat(version) < startedAt), ...before])
    const spelt = (versions: Map<string, string>): string => String([...versions].sort())
    // It goes on once something has changed, and has then stayed the same for a moment.
    for (
      let [last, now] = [spelt(known), spelt(known)];
      now === spelt(known) || now !== last;
      [last, now] = [now, spelt(look())]
    ) {
      await sleep(POLL_MS, undefined, { signal }).catch(() => {})
      if (signal.aborted) return
    }
    console.log()
  }
}

function refuseMisfits({ options, watches }: Trial, inputs: readonly string[]): void {
  const outputs = Object.values(options.out ?? {})
  if (options.sample !== undefined && outputs.length > 0)
    throw new UsageError('--sample writes no results. Leave out --out.')
  if (watches && inputs.some(isStandardInput))
    throw new UsageError('--watch reads its input again, and standard input can be read once. Give a file.')
  if (watches && (outputs.some(isTopicBinding) || options.ifExists === 'append'))
    throw new UsageError('--watch would add the same rows at every run. Write to files, and leave out --append.')
}

/** By path: when it last changed, and its size. Folders and patterns are looked through each time. */
function versionsOf(bindings: readonly string[]): Map<string, string> {
  const paths = bindings.flatMap((binding) => {
    try {
      return expand(binding).map(({ path }) => path)
    } catch {
      return []
    }
  })
  return new Map(
    paths.map((path) => {
      const stats = statSync(path, { throwIfNoEntry: false })
      return [path, `${stats?.ctimeMs} ${stats?.size}`]
    }),
  )
}

/** Adds the files that the topology was compiled from to `modules`. */
async function once({ topology, signal, onEnd }: Trial, options: ReplayOptions, modules: Set<string>): Promise<void> {
  const program = await programOf(topology, options.params as Record<string, string>)
  if ('module' in program) for (const file of program.module.files) modules.add(file)
  const { sources, sinks } = await loadPlan(program)
  const rows = new Map(sinks.map(({ name }) => [name, [] as [string, unknown][][]]))
  let report: ReplayReport | undefined
  try {
    report = await replay(topology, {
      ...options,
      signal,
      in: {
        ...Object.fromEntries(
          sources.flatMap(({ name, formats }) =>
            options.sample === undefined || formats.some(bindsItself) ? [] : [[name, 'kafka:']],
          ),
        ),
        ...options.in,
      },
      out: { ...Object.fromEntries(sinks.map(({ name }) => [name, '/dev/null'])), ...options.out },
      onFirstRow: (sink, row, topic) =>
        rows
          .get(sink)
          ?.push([
            ...(topic ? [['(topic)', topic] as [string, string]] : []),
            ...Object.entries(parseJson(row) as object),
          ]),
    })
  } finally {
    onEnd(report)
  }
  for (const { name, written } of report.sinks) {
    const first = (rows.get(name) ?? []).map((entries) => new Map(entries))
    const names = [...new Set(first.flatMap((row) => [...row.keys()]))]
    const heading = `${name}: ${written > first.length ? `the first ${first.length} of ` : ''}${counted(written, 'row')}`
    console.log(
      `\n${heading}${
        written > 0
          ? `\n${table(
              names.map(cellOf),
              first.map((row) => names.map((field) => cellOf(row.get(field)))),
            )}`
          : ''
      }`,
    )
  }
}

function cellOf(value: unknown): string {
  const text =
    value === undefined ? '' : plain(typeof value === 'string' ? value : printJson(value)).replace(/\s/g, ' ')
  return text.length > WIDEST_CELL ? `${text.slice(0, WIDEST_CELL - 1)}…` : text
}
