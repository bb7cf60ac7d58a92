import type { Command } from 'commander'
import { UsageError } from '../../engine/diagnostics/errors.js'
import type { SnapshotManifest } from '../../snapshot/snapshot-files.js'
import { addJsonFlag, type JsonFlags, timeText } from '../shared/job-command.js'
import { addMaintenanceFlags, type MaintenanceFlags, maintain } from '../shared/maintenance-command.js'
import { counted, grouped, plain, print, sizeText, table } from '../terminal/print.js'

interface SnapshotFlags extends MaintenanceFlags, JsonFlags {
  readonly out?: string
}

const EXAMPLE = `
Examples:
  tidemark snapshot totals --brokers localhost:9092 --out backup/
  tidemark snapshot totals --brokers kafka:9092 --out s3://backups/totals/
  tidemark snapshot show backup/`

export function define(command: Command): void {
  command
    .usage('<topology> --out <folder> [options]\n       tidemark snapshot show <folder> [--json]')
    .argument('<topology>', 'the topology that the job runs, or the word show')
    .argument('[folder]', 'after show: the snapshot to check and describe')
    // The variable of its name binds a job's sinks.
    .option('--out <folder>', 'a folder or an s3:// URL for the snapshot; an earlier backup there is replaced')
  addMaintenanceFlags(addJsonFlag(command)).addHelpText('after', EXAMPLE).action(run)
}

async function run(topology: string, folder: string | undefined, flags: SnapshotFlags): Promise<void> {
  if (topology === 'show' && folder !== undefined) return show(folder, flags)
  const { out } = flags
  if (out === undefined || folder !== undefined)
    throw new UsageError('Give either a topology and --out FOLDER, or show FOLDER.')
  const { snapshot } = await import('../../maintenance/snapshot.js')
  await maintain(flags, async (options) => {
    const report = await snapshot(topology, { ...options, out })
    const { appId, bytes, seconds } = report
    return flags.json
      ? JSON.stringify(report)
      : plain(`Job "${appId}" is saved in ${out}: ${sizeText(bytes)} in ${seconds.toFixed(1)} s.`)
  })
}

async function show(location: string, flags: JsonFlags): Promise<void> {
  const folder = await (await import('../../snapshot/snapshot-files.js')).SnapshotFolder.at(location)
  const manifest = await folder.manifest()
  let bytes = 0
  for await (const file of folder.files(manifest)) bytes += file.length
  print(flags, manifest, textOf(manifest, bytes))
}

function textOf({ id, topology, format, takenAt, cut, job, sources, state }: SnapshotManifest, bytes: number): string {
  const how = job ? `of job "${job.appId}"` : `by a replay${cut === undefined ? '' : `, cut at ${timeText(cut)}`}`
  const read = Object.entries(sources).map(([name, { timed, greatest, files, live }]) => [
    name,
    timed && greatest !== undefined ? timeText(greatest) : '',
    live
      ? live.partitions.map(({ topic, partition, offset }) => `${topic}/${partition}@${offset}`).join(' ')
      : files
        ? counted(files, 'file')
        : '',
  ])
  const held = state.flatMap((step) =>
    Object.entries(step.collections).map(([name, each]) => [
      step.id,
      name,
      grouped(each.entries),
      sizeText(each.bytes),
    ]),
  )
  return [
    `Snapshot ${id} of topology "${topology}", taken ${how}.\nIt was saved at ${timeText(Date.parse(takenAt))} in format ${format}. Its ${sizeText(bytes)} match their checksums.`,
    table(['source', 'latest time', 'read up to'], read),
    ...(held.length > 0 ? [table(['step', 'state', 'entries', 'size'], held)] : []),
  ].join('\n\n')
}
