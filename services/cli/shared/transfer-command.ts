/** The flags and the set-up that `load` and `dump` share. */
import type { Command } from 'commander'
import { Control } from '../../batch/threads/control.js'
import { checkTopicName, type Transfer } from '../../batch/transfer/transfer.js'
import { messageFieldOf } from '../../engine/builder/messages.js'
import { CancelledError, UsageError } from '../../engine/diagnostics/errors.js'
import { type Log, silentLog } from '../../engine/diagnostics/log.js'
import type { SinkStep, SourceStep } from '../../engine/plan/steps.js'
import { asFileFormat } from '../../formats/files/format-table.js'
import { MessageCodecs } from '../../formats/messages/codecs.js'
import { avro, json, text } from '../../formats/messages/formats.js'
import { readSchemaFile } from '../../formats/schemas/files.js'
import { Cluster } from '../../kafka/index.js'
import { maxRejectedFlag, quietFlag } from '../flags/files.js'
import { flag } from '../flags/flag.js'
import { addKafkaFlags, type KafkaFlags, kafkaConfigOf } from '../flags/kafka.js'
import { addParamFlags, type ParamFlags, paramsOf } from '../flags/params.js'
import { COMMAND_PATIENCE_MS, type RegistryFlags, registryConfig } from '../flags/registry.js'
import { interruptible } from '../terminal/interrupt.js'
import { ProgressBar } from '../terminal/progress-bar.js'

const MESSAGE_FORMATS = {
  avro: avro(),
  'single-object': avro({ framing: 'single-object' }),
  confluent: avro({ framing: 'confluent' }),
  'bare-avro': avro({ framing: 'bare' }),
  json: json(),
  text: text(),
}

export interface TransferFlags extends KafkaFlags, RegistryFlags, ParamFlags {
  readonly schema?: string
  readonly format?: keyof typeof MESSAGE_FORMATS
  readonly like?: string
  readonly meta?: string
  readonly rejects?: string
  readonly maxRejected?: number
  readonly quiet?: boolean
}

export function addTransferFlags(command: Command): Command {
  const options = [
    flag('--schema <file>', "the rows' Avro schema"),
    flag('--format <format>', "of the topic's values (default: avro with a schema, and json without)").choices(
      Object.keys(MESSAGE_FORMATS),
    ),
    flag(
      '--like <topology[:name]>',
      "take the schema and formats of a topology's source or sink (default name: the topic's)",
    ),
    flag('--meta <field>', "the field of the files that holds each message's key, headers, partition and timestamp"),
    flag('--rejects <file>', 'keep bad records in this file, as JSON Lines, and carry on'),
    maxRejectedFlag(),
    quietFlag(),
  ]
  for (const option of options) command.addOption(option)
  return addKafkaFlags(addParamFlags(command))
}

/** Connects, and runs `work` until it ends or Ctrl-C stops it. `work` gives its summary. */
export async function runTransfer(
  topic: string,
  flags: TransferFlags,
  work: (transfer: Transfer, like: SourceStep | SinkStep | undefined) => Promise<string>,
): Promise<void> {
  checkTopicName(topic)
  const like = flags.like === undefined ? undefined : await stepLike(flags.like, topic, flags)
  const schema = flags.schema === undefined ? like?.schema?.avro : readSchemaFile(flags.schema)
  const meta =
    messageFieldOf(topic, flags.meta, schema && { avro: schema })?.as ??
    (like?.kind === 'source' ? like.meta?.as : undefined)
  const declared = like?.formats.find(({ medium }) => medium === 'message')
  const config = kafkaConfigOf(flags)
  const registry = registryConfig(flags, COMMAND_PATIENCE_MS)
  const bar = new ProgressBar(!flags.quiet)
  const startedAt = performance.now()
  const warn: Log['warn'] = (_fields, message) => {
    bar.clear()
    console.error(message)
  }
  const log = { ...silentLog, warn, error: warn }
  await interruptible(async (signal) => {
    const control = new Control()
    signal.addEventListener('abort', () => control.stop(new CancelledError('Cancelled. Nothing was changed.')))
    const cluster = await control.race(Cluster.connect(config, { log, signal }))
    const transfer: Transfer = {
      cluster,
      codecs: new MessageCodecs({ registry }, { log, signal: control.signal }),
      topic,
      schema,
      meta,
      messageFormat: flags.format === undefined ? declared : MESSAGE_FORMATS[flags.format],
      fileFormat: like?.formats.find(asFileFormat),
      rejects: flags.rejects,
      maxRejected: flags.maxRejected,
      control,
      onProgress: (progress) => bar.show({ ...progress, seconds: (performance.now() - startedAt) / 1000 }),
    }
    const summary = await work(transfer, like).finally(() => {
      bar.clear()
      cluster.close()
    })
    if (!flags.quiet) console.error(summary)
  })
}

async function stepLike(like: string, topic: string, flags: ParamFlags): Promise<SourceStep | SinkStep> {
  const [, topology = like, name = topic] = /^(.+):([^:/]+)$/.exec(like) ?? []
  const { loadPlan, programOf } = await import('../../program.js')
  const plan = await loadPlan(await programOf(topology, paramsOf(flags)))
  const steps = [...plan.sources, ...plan.sinks]
  const step = steps.find((each) => each.name === name)
  if (step) return step
  const names = steps.map((each) => each.name).join(', ')
  throw new UsageError(
    `Topology "${plan.name}" has no source or sink "${name}". Give --like ${topology}:NAME, with one of ${names}.`,
  )
}
