/** The listing of late and of bad records. */
import type { Command } from 'commander'
import { UsageError } from '../../engine/diagnostics/errors.js'
import type { SideOutputRecord } from '../../engine/reports/job.js'
import type { SideOutputFilter } from '../../stream/side-outputs/dead-letters.js'
import type { ShownRecord } from '../../stream/side-outputs/recent.js'
import { countFlag, flag } from '../flags/flag.js'
import type { JobFlags } from '../flags/job.js'
import { counted, print } from '../terminal/print.js'
import { addJobArguments, addJsonFlag, type JsonFlags, timeText, withJob } from './job-command.js'

export interface FilterFlags extends JobFlags, SideOutputFilter {}

interface ListFlags extends FilterFlags, JsonFlags {
  readonly limit: number
}

export function addFilterFlags(command: Command): Command {
  return addJobArguments(command)
    .addOption(flag('--source <name>', 'only the records of this source'))
    .addOption(countFlag('--partition <number>', "only those of this partition of the source's topic", 0, 2 ** 31))
    .addOption(countFlag('--offset <number>', 'only the one at this offset of it', 0, Number.MAX_SAFE_INTEGER))
}

export function filterOf({ source, partition, offset }: FilterFlags, sources: object): SideOutputFilter {
  if (source === undefined || Object.hasOwn(sources, source)) return { source, partition, offset }
  throw new UsageError(`The job has no source "${source}". Its sources: ${Object.keys(sources).join(', ')}.`)
}

export function defineList(command: Command, kind: SideOutputRecord['kind'], example: string): void {
  addJsonFlag(addFilterFlags(command))
    .addOption(countFlag('--limit <count>', 'how many of the newest to show', 1, 100_000).default(20))
    .addHelpText(
      'after',
      `\nWith the topology, values are decoded as their source reads them.\n\nExample:\n  ${example}`,
    )
    .action((topology, flags) => list(kind, topology, flags))
}

function list(kind: SideOutputRecord['kind'], topology: string | undefined, flags: ListFlags): Promise<void> {
  return withJob(topology, flags, async (job) => {
    const [{ readSideOutput, unretriedDeadLetters }, { newestRecords, recordPresenter }] = await Promise.all([
      import('../../stream/side-outputs/dead-letters.js'),
      import('../../stream/side-outputs/recent.js'),
    ])
    const filter = filterOf(flags, job.record.sources)
    let newest: ShownRecord[] = []
    let count = 0
    for await (const { kept, cursor } of kind === 'late'
      ? readSideOutput(job, 'late', filter)
      : unretriedDeadLetters(job, filter)) {
      count++
      newest.push({ ...kept, keptAt: cursor.timestamp, key: cursor.key(), value: cursor.value() })
      if (newest.length > 2 * flags.limit) newest = newestRecords(newest, flags.limit)
    }
    const show = recordPresenter({ ...job, kind }, job.signal)
    const records: SideOutputRecord[] = []
    for (const letter of newestRecords(newest, flags.limit)) records.push(await show(letter))
    const total = `Job "${job.appId}" has ${counted(count, kind === 'late' ? 'late record' : 'dead letter')}.`
    const more = count > records.length ? ` These are the newest ${records.length}; --limit shows more.` : ''
    print(
      flags,
      { count, records },
      [
        ...records.map((record) => recordText(record, job.record.sources[record.source]?.joined !== undefined)),
        total + more,
      ].join('\n\n'),
    )
  })
}

function recordText(
  { source, topic, partition, offset, keptAt, reason, key, value }: SideOutputRecord,
  namesTopic: boolean,
): string {
  const line = (label: string, text: string): string => `  ${label.padEnd(7)}${text.replaceAll('\n', '\\n')}`
  return [
    `${offset < 0 ? "a step's result" : `${source}${namesTopic ? ` (${topic})` : ''}, partition ${partition}, offset ${offset}`}, kept at ${timeText(keptAt)}`,
    line('why', reason),
    ...(key === null ? [] : [line('key', key)]),
    line('value', value),
  ].join('\n')
}
