import type { Command } from 'commander'
import { load } from '../../batch/transfer/load.js'
import { knownExtension } from '../../formats/files/format-table.js'
import { fileFormatFlag } from '../flags/files.js'
import { countFlag, flag, switchFlag } from '../flags/flag.js'
import { addRegistryFlags } from '../flags/registry.js'
import { addTransferFlags, runTransfer, type TransferFlags } from '../shared/transfer-command.js'
import { counted } from '../terminal/print.js'

interface LoadFlags extends TransferFlags {
  readonly key?: string
  readonly partitions?: number
  readonly sortBy?: string
  readonly append?: boolean
  readonly compact?: boolean
  readonly tombstones?: boolean
  readonly inFormat?: string
}

const EXAMPLE = `
Example:
  tidemark load trades trades.csv --schema schemas/trade.avsc --key symbol --partitions 4 --brokers localhost:9092
  tidemark load colleges college.xml --like professors --brokers localhost:9092`

export function define(command: Command): void {
  command
    .argument('<topic>', 'it is created if it is missing')
    .argument('<file...>', 'files, folders or patterns, or - for standard input')
    .addOption(flag('--key <field,...>', "the fields of each message's key, which picks its partition"))
    .addOption(countFlag('--partitions <n>', "of a topic that is created (default: the cluster's)"))
    .addOption(
      flag('--sort-by <field>', 'send rows in the order of this time field, so that none is late in a live run'),
    )
    .addOption(switchFlag('--append', 'add to a topic that already holds records'))
    .addOption(switchFlag('--compact', 'create the topic with cleanup.policy=compact'))
    .addOption(switchFlag('--tombstones', "send each row's key with no value, which deletes it from a table"))
    .addOption(fileFormatFlag('in'))
  addTransferFlags(addRegistryFlags(command)).addHelpText('after', EXAMPLE).action(run)
}

function run(topic: string, files: string[], flags: LoadFlags): Promise<void> {
  const { sortBy, append, compact, inFormat, rejects } = flags
  return runTransfer(topic, flags, async (transfer, like) => {
    const { written, tombstones, rejected, partitions } = await load({
      ...transfer,
      files,
      formatName: files.every(knownExtension) ? undefined : inFormat,
      key:
        flags.key?.split(',').map((field) => field.trim()) ??
        (like?.kind === 'sink' ? (like.keyOf ? [] : like.key) : like?.tableKey) ??
        [],
      replacesKeys: flags.key !== undefined,
      partitions: flags.partitions,
      sortBy,
      needsMeta: flags.meta !== undefined,
      append,
      compact,
      asTombstones: flags.tombstones,
    })
    const others = rejected > 0 ? ` Rejected ${counted(rejected, 'row')} (see ${rejects}).` : ''
    const sent = [
      ...(flags.tombstones ? [] : [counted(written, 'row')]),
      ...(flags.tombstones || tombstones > 0 ? [counted(tombstones, 'tombstone')] : []),
    ]
    return `Loaded ${sent.join(' and ')} into ${topic}, which has ${counted(partitions, 'partition')}.${others}`
  })
}
