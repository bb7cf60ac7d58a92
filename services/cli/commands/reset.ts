import type { Command } from 'commander'
import { TidemarkError, UsageError } from '../../engine/diagnostics/errors.js'
import type { JobRecord } from '../../stream/job/job-record.js'
import { flag, switchFlag } from '../flags/flag.js'
import type { JobFlags } from '../flags/job.js'
import { parseTimeArgument } from '../flags/time.js'
import { addJobArguments, timeText, withJob } from '../shared/job-command.js'
import { confirm } from '../terminal/confirm.js'
import { plain } from '../terminal/print.js'

interface ResetFlags extends JobFlags {
  readonly to?: number | 'earliest'
  readonly delete?: boolean
  readonly append?: boolean
  readonly yes?: boolean
}

const EXAMPLE = `
Examples:
  tidemark reset candles --brokers localhost:9092 --to 2024-01-02T09:30:00Z --append
  tidemark reset --app-id candles-eu --brokers kafka:9092 --delete --yes`

export function define(command: Command): void {
  const to = flag('--to <time>', 'drop all state, and start over from earliest, now or an event time').argParser(
    (text) => (text === 'earliest' ? text : text === 'now' ? Date.now() : parseTimeArgument(text)),
  )
  addJobArguments(command)
    .addOption(to)
    .addOption(switchFlag('--append', 'start over although sinks hold records, to which the results are then added'))
    .addOption(switchFlag('--delete', "delete the job's own topics and its group"))
    .addOption(switchFlag('--yes', 'do it without asking'))
    .addHelpText('after', EXAMPLE)
    .action(run)
}

async function run(topology: string | undefined, flags: ResetFlags): Promise<void> {
  if ((flags.to === undefined) === !flags.delete)
    throw new UsageError('Give either --to earliest, now or a time, or --delete.')
  const from = flags.to === 'earliest' ? undefined : flags.to
  await withJob(topology, flags, async (job) => {
    const { deleteJob, filledSinks, ownTopics, refuseRunning, startOver } = await import('../../stream/job/reset.js')
    const { appId, record, signal } = job
    await refuseRunning(job)
    const filled = flags.delete ? [] : await filledSinks(job)
    const effects = flags.delete ? deletion(appId, await ownTopics(job)) : move(record, from, filled)
    console.log(plain([`This resets job "${appId}":`, ...effects].join('\n  - ')))
    if (filled.length > 0 && !flags.append)
      throw new TidemarkError('Nothing was changed, as results could be doubled. Empty those topics, or add --append.')
    if (!flags.yes) await confirm(appId, signal)
    await (flags.delete ? deleteJob(job) : startOver(job, from))
    console.log(`Job "${appId}" ${flags.delete ? 'is deleted' : 'starts over with its next worker'}.`)
  })
}

function deletion(appId: string, topics: readonly string[]): string[] {
  return [
    `Its state, positions, dead letters and late records are deleted with the topics ${topics.join(', ')}.`,
    `Group "${appId}" is deleted.`,
    'Its sources and sinks stay as they are. A new job of this name would write its results to them again.',
  ]
}

function move({ stages }: JobRecord, from: number | undefined, filled: readonly string[]): string[] {
  const steps = [...new Set(Object.values(stages).map(({ step }) => step))]
  return [
    steps.length > 0 ? `The state of these steps is dropped: ${steps.join(', ')}.` : 'It has no state to drop.',
    from === undefined
      ? 'Each source is read again from its earliest record.'
      : `Each stream is read from ${timeText(from)}, and each table whole. Windows that began earlier give no result, and totals count from then.`,
    'Its dead letters and late records stay in their topics, but are no longer listed or retried.',
    ...filled.map(
      (topic) => `Topic "${topic}" holds records, and will get a second result for input that is read again.`,
    ),
  ]
}
