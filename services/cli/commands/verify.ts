import type { Command } from 'commander'
import { TidemarkError, UsageError } from '../../engine/diagnostics/errors.js'
import { defaultMemory, LEAST_MEMORY } from '../../store/memory.js'
import type { Fault } from '../../verify/comparison.js'
import type { SinkVerdict } from '../../verify/sink-audit.js'
import { flag, sizeFlag } from '../flags/flag.js'
import { addJobFlags, type JobFlags } from '../flags/job.js'
import { timeFlag } from '../flags/time.js'
import { addJsonFlag, type JsonFlags, timeText, withJob } from '../shared/job-command.js'
import { counted, print } from '../terminal/print.js'

interface VerifyFlags extends JobFlags, JsonFlags {
  readonly from?: number
  readonly fromState?: string
  readonly memory?: number
}

const KINDS = ['missing', 'extra', 'different'] as const
const LONGEST_ROW = 500

const EXAMPLE = `
Examples:
  tidemark verify candles --brokers localhost:9092
  tidemark verify topologies/candles.ts --brokers kafka:9092 --app-id candles-eu --from 2024-01-02 --json`

export function define(command: Command): void {
  command
    .argument('<topology>', 'the topology that the job runs: a name under topologies/, or the path of a module')
    .addOption(timeFlag('--from <time>', 'compare only results of this event time or later'))
    .addOption(flag('--from-state <folder>', 'where the snapshot that the job began from is now, if it has been moved'))
    .addOption(sizeFlag('--memory <size>', "memory to use before temporary files (default: by the container's limit)"))
  addJobFlags(addJsonFlag(command)).addHelpText('after', EXAMPLE).action(run)
}

async function run(topology: string, flags: VerifyFlags): Promise<void> {
  const { from, fromState, memory = defaultMemory() } = flags
  if (memory < LEAST_MEMORY) throw new UsageError(`--memory must be at least ${LEAST_MEMORY / 2 ** 20}m.`)
  await withJob(topology, flags, async ({ program, plan, ...job }) => {
    const { verify } = await import('../../verify/verify.js')
    const sinks = program && plan ? await verify({ ...job, program, plan, from, fromState, memory }) : []
    const ok = sinks.every((sink) => KINDS.every((kind) => sink[kind].count === 0))
    print(flags, { appId: job.appId, ok, sinks }, sinks.map(verdictText).join('\n\n'))
    if (ok) return
    throw new TidemarkError(
      `Job "${job.appId}" and its replay do not agree. If its functions were edited while it ran, compare what came after with --from.`,
    )
  })
}

function verdictText(verdict: SinkVerdict): string {
  const { sink, topic, unchecked, agreed, from, until, notes } = verdict
  const faults = KINDS.filter((kind) => verdict[kind].count > 0)
  const range = [
    Number.isFinite(from) && ` from ${timeText(from)}`,
    Number.isFinite(until) && ` before ${timeText(until)}`,
  ]
  const compared = range.some(Boolean) ? ` Checked: event times${range.filter(Boolean).join(' and')}.` : ''
  const counts = faults.map((kind) => `, ${verdict[kind].count} ${kind}`).join('')
  const outcome = unchecked
    ? `unchecked, as ${unchecked}${counts}.`
    : `${counted(agreed, 'row')} ${agreed === 1 ? 'agrees' : 'agree'}${counts}.${until === -Infinity && agreed === 0 ? ' None is due yet.' : compared}`
  return [
    `Sink "${sink}" (topic "${topic}"): ${outcome}`,
    ...(unchecked ? [] : notes),
    ...faults.flatMap((kind) => verdict[kind].first.flatMap((fault) => faultLines(kind, fault))),
  ].join('\n  ')
}

function faultLines(kind: string, { time, key, expected, found, partition, offset }: Fault): string[] {
  const row = (label: string, text: string | undefined): string[] =>
    text === undefined ? [] : [`  ${label} ${text.slice(0, LONGEST_ROW).replaceAll('\n', '\\n')}`]
  const facts = [
    // A forged header can hold a number that is no date.
    time === null ? 'no time header' : Math.abs(time) <= 8e15 ? timeText(time) : `time ${time}`,
    key !== null && `key ${JSON.stringify(key)}`,
    offset !== undefined && `partition ${partition}, offset ${offset}`,
  ]
  return [`${kind}: ${facts.filter(Boolean).join(', ')}`, ...row('replay:', expected), ...row('topic: ', found)]
}
