import type { Command } from 'commander'
import { dump } from '../../batch/transfer/dump.js'
import { capturedFormatOf } from '../../formats/debezium/format.js'
import { knownExtension } from '../../formats/files/format-table.js'
import { fileFormatFlag, type IfExistsFlags, ifExistsFlags, ifExistsOf } from '../flags/files.js'
import { flag, switchFlag } from '../flags/flag.js'
import { addRegistryFlags } from '../flags/registry.js'
import { addTransferFlags, runTransfer, type TransferFlags } from '../shared/transfer-command.js'
import { counted } from '../terminal/print.js'
import { guardedCells } from '../terminal/progress-bar.js'

interface DumpFlags extends TransferFlags, IfExistsFlags {
  readonly out: string
  readonly outFormat?: string
  readonly byTimestamp?: boolean
  readonly latest?: boolean
  readonly skipTombstones?: boolean
}

const EXAMPLE = `
Example:
  tidemark dump candles --schema schemas/candle.avsc --out candles.csv --brokers localhost:9092
  tidemark dump prices --latest --registry http://localhost:8081 --brokers localhost:9092`

export function define(command: Command): void {
  const options = [
    // TIDEMARK_OUT holds a job's NAME=TOPIC pairs, which are no file's name.
    flag('--out <path>', 'a file, a folder, out/{field}.csv, or - for standard output')
      .env('TIDEMARK_DUMP_OUT')
      .default('-'),
    fileFormatFlag('out'),
    ...ifExistsFlags(),
    switchFlag('--by-timestamp', 'merge the partitions by Kafka timestamp, for records that have no time field'),
    switchFlag('--latest', "give only each key's last row, unless a tombstone deleted it").conflicts('byTimestamp'),
    switchFlag('--skip-tombstones', 'give every row, even one that a tombstone deleted').conflicts(['latest', 'meta']),
  ]
  command.argument('<topic>', 'its committed records are read, up to its end at the start')
  for (const option of options) command.addOption(option)
  addTransferFlags(addRegistryFlags(command, { writes: false }))
    .addHelpText('after', EXAMPLE)
    .action(run)
}

function run(topic: string, flags: DumpFlags): Promise<void> {
  const { out, outFormat, latest, byTimestamp, rejects } = flags
  return runTransfer(topic, flags, async (transfer, like) => {
    const tableKey = like?.kind === 'source' && !capturedFormatOf(like) ? like.tableKey : undefined
    const { written, rejected, keptTombstones, skippedTombstones, guarded, otherTypes } = await dump({
      ...transfer,
      out,
      skipsOtherTypes: like?.kind === 'source' && like.otherTypes === 'skip',
      // A stream passes over tombstones live too, and change capture has a record of its own for each delete.
      skipsTombstones: flags.skipTombstones || (like?.kind === 'source' && tableKey === undefined),
      tableKey,
      formatName: knownExtension(out) ? undefined : outFormat,
      ifExists: ifExistsOf(flags),
      order: latest ? 'latest' : byTimestamp ? 'timestamps' : 'partitions',
    })
    return [
      `Dumped ${counted(written, 'row')} from ${topic}.`,
      ...(guarded > 0 ? [`${guardedCells(guarded)}.`] : []),
      ...(keptTombstones > 0 ? [`Kept ${counted(keptTombstones, 'tombstone')} in the field ${transfer.meta}.`] : []),
      ...(skippedTombstones > 0 ? [`Skipped ${counted(skippedTombstones, 'tombstone')}.`] : []),
      ...(otherTypes > 0 ? [`Skipped ${counted(otherTypes, 'record')} of other types.`] : []),
      ...(rejected > 0 ? [`Rejected ${counted(rejected, 'record')} (see ${rejects}).`] : []),
    ].join(' ')
  })
}
