/** Loads files into a topic. Every row is read and encoded before the first is sent, so a bad one leaves no trace. */
import { messageOf, TidemarkError, UsageError } from '../../engine/diagnostics/errors.js'
import { partitionOfBytes } from '../../engine/keys/murmur2.js'
import { LANES_OF_A_KIND } from '../../engine/records/order.js'
import { openOutputs, planOutput } from '../../formats/files/output.js'
import { withKeptFields } from '../../formats/messages/message-fields.js'
import { BulkWriter, PART_HEADER_BYTES } from '../../kafka/bulk-writer.js'
import { Admin, encodeHeaders, maxRecordBytes, type OutputTopic, type TopicDescription } from '../../kafka/index.js'
import { ORIGIN_HEADER, originOf } from '../../kafka/records/origin.js'
import { fileSource } from '../connectors/file-source.js'
import { refuseIgnoredDumpField } from '../connectors/ignored-dump-field.js'
import { StagedRows, type Staging } from './load-rows.js'
import { type Partitioner, TopicKeys } from './topic-keys.js'
import { type Transfer, type Transferred, transferSpill } from './transfer.js'

export interface LoadRequest extends Transfer, Staging {
  readonly files: readonly string[]
  /** Of a topic that is created. The default is the cluster's. */
  readonly partitions?: number
  readonly append?: boolean
  /** A topic that is created is compacted, and one that exists must be. */
  readonly compact?: boolean
}

const UNDO_WAIT_MS = 10_000
/** Their count, the name and the lengths, and the longest `FILE.ROW`. */
const HEADERS_BYTES = 3 + ORIGIN_HEADER.length + 24 + PART_HEADER_BYTES

type Loaded = Transferred & { readonly partitions: number; readonly tombstones: number }

export async function load(request: LoadRequest): Promise<Loaded> {
  const { cluster, topic, append = false, control } = request
  const writer = new BulkWriter(cluster, topic, append, control.signal)
  return loadWith(writer, request).finally(() => writer.close())
}

async function loadWith(writer: BulkWriter, request: LoadRequest): Promise<Loaded> {
  const { cluster, topic, files, schema, fileFormat: format, formatName, key, sortBy, rejects, control, meta } = request
  const expected = schema ? undefined : [...key, ...(sortBy === undefined ? [] : [sortBy])]
  // A file of keys need not have the other fields.
  const ofFiles =
    request.asTombstones && schema?.fields.length
      ? { ...schema, fields: schema.fields.filter(({ name }) => name === sortBy || key.includes(name)) }
      : schema
  const source = await fileSource({
    binding: files,
    format,
    formatName,
    schema: ofFiles && meta !== undefined ? withKeptFields(ofFiles, meta) : ofFiles,
    expected,
  })
  if (!request.asTombstones)
    await refuseIgnoredDumpField(
      source.files,
      { known: meta },
      (field) => `Add --meta ${field}, which sends their tombstones.`,
    )
  const admin = new Admin(cluster)
  const [existing] = await admin.describeTopics([topic], control.signal)
  const topicKeys = existing && key.length > 0 ? new TopicKeys(existing) : undefined
  const { firstFile, hasOtherRecords } = await scanTopic(writer, request, existing, topicKeys)
  if (firstFile + source.paths.length > LANES_OF_A_KIND) {
    throw new UsageError(`Topic "${topic}" can hold the rows of at most ${LANES_OF_A_KIND} files.`)
  }
  const asksPolicy = existing && (request.compact || (topicKeys && hasOtherRecords))
  const isCompacted =
    asksPolicy && (await admin.describeConfigs(topic, control.signal))['cleanup.policy'].includes('compact')
  if (existing && request.compact && !isCompacted)
    throw new UsageError(`Topic "${topic}" exists, and is not compacted. Leave out --compact, or load another topic.`)
  const kept = rejects === undefined ? [] : [planOutput({ binding: rejects, formatName: 'jsonl' })]
  const outputs = await openOutputs(kept, source.paths)
  const spill = transferSpill()
  try {
    const staged = new StagedRows({ ...request, needsKeys: request.compact }, spill)
    await control.race(staged.read(source, outputs.writers[0]))
    if (hasOtherRecords || request.asTombstones)
      await topicKeys?.refuseStrayKeys(staged.firstMadeKey, request, isCompacted === true)
    // Retention counts from a record's timestamp, so Kafka could delete restored ones as soon as they are there.
    const isRestored = staged.oldest < Infinity
    const configs = {
      ...(isRestored && { 'retention.ms': '-1' }),
      ...(request.compact && { 'cleanup.policy': 'compact' }),
    }
    if (!existing)
      await admin.createTopics(
        [{ name: topic, partitions: request.partitions ?? staged.partitions, configs }],
        control.signal,
      )
    else if (isRestored) refuseExpired(topic, staged.oldest, await admin.describeConfigs(topic, control.signal))
    let sending = false
    try {
      const output = await admin.outputTopic(topic, undefined, control.signal)
      await staged.refuseLargerThan(maxRecordBytes(output) - HEADERS_BYTES)
      sending = true
      await send(writer, request, staged, output, {
        firstFile: writer.resumed(staged.count)?.note ?? firstFile,
        tellsOrigins: !hasOtherRecords,
        partitioner: topicKeys?.partitioner ?? partitionOfBytes,
      })
      await outputs.commit()
      const { count, tombstones, rejected } = staged
      return { written: count - tombstones, tombstones, rejected, partitions: output.partitions }
    } catch (error) {
      const undone = !existing && writer.committed === 0 && (await deleted(admin, topic))
      if (!sending || undone || error instanceof UsageError) throw error
      const reason = control.signal.aborted ? 'Cancelled.' : messageOf(error)
      const message = `${reason} ${writer.remains}`
      throw error instanceof TidemarkError ? Object.assign(error, { message }) : new TidemarkError(message)
    }
  } finally {
    spill.close()
    await outputs.abort()
  }
}

/** Also refuses a topic that cannot take the load. */
async function scanTopic(
  writer: BulkWriter,
  { partitions }: LoadRequest,
  topic: TopicDescription | undefined,
  keys: TopicKeys | undefined,
): Promise<{ readonly firstFile: number; readonly hasOtherRecords: boolean }> {
  if (topic && partitions !== undefined && partitions !== topic.partitions) {
    throw new UsageError(
      `Topic "${topic.name}" exists, and its count of partitions is ${topic.partitions}. Leave out --partitions, or load another topic.`,
    )
  }
  const found = { firstFile: 0, hasOtherRecords: false }
  await writer.open(topic, (record) => {
    const origin = originOf(record)
    if (origin) found.firstFile = Math.max(found.firstFile, origin.file + 1)
    else found.hasOtherRecords = true
    keys?.note(record)
  })
  return found
}

function refuseExpired(topic: string, oldest: number, configs: Readonly<Record<string, string>>): void {
  const retention = Number(configs['retention.ms'])
  const expires =
    retention >= 0 && configs['cleanup.policy'].includes('delete') && configs['message.timestamp.type'] === 'CreateTime'
  if (!expires || oldest > Date.now() - retention) return
  throw new UsageError(
    `The rows have timestamps from ${new Date(oldest).toISOString()}, and topic "${topic}" would delete them at once. Raise its retention.ms, or load a new topic.`,
  )
}

function deleted(admin: Admin, topic: string): Promise<boolean> {
  return admin.deleteTopics([topic], AbortSignal.timeout(UNDO_WAIT_MS)).then(
    () => true,
    () => false,
  )
}

interface Placement {
  readonly firstFile: number
  /** Records with an origin rank before all others, so behind another producer's they go without one. */
  readonly tellsOrigins: boolean
  readonly partitioner: Partitioner
}

function send(
  writer: BulkWriter,
  { control, onProgress }: LoadRequest,
  staged: StagedRows,
  output: OutputTopic,
  { firstFile, tellsOrigins, partitioner }: Placement,
): Promise<void> {
  const headersOf = originHeaders()
  const timestamp = Date.now()
  const keepsPartitions = (staged.partitions ?? 0) <= output.partitions
  let count = 0
  return writer.write(output, staged.count, firstFile, (add, flush) =>
    staged.drain(
      ({ bytes, keyStart: start, keyEnd, hasKey, hasValue, end, file, row, kept }) => {
        const partition =
          (keepsPartitions ? kept?.partition : null) ??
          (hasKey ? partitioner(bytes, start, keyEnd, output.partitions) : count % output.partitions)
        const origin = `${firstFile + file}.${row}`
        const headers = !tellsOrigins
          ? encodeHeaders(kept?.headers ?? [])
          : kept
            ? encodeHeaders([...kept.headers, [ORIGIN_HEADER, Buffer.from(origin)]])
            : headersOf(origin)
        add({
          partition,
          timestamp: kept?.timestamp ?? timestamp,
          bytes,
          start,
          keyEnd,
          end,
          hasKey,
          hasValue,
          headers,
        })
        count++
      },
      async () => {
        await control.pass()
        await flush()
        onProgress({ phase: 'writing', fraction: count / staged.count, read: staged.count })
      },
    ),
  )
}

/** Headers as an outbox takes them. There is a buffer for each length of value, which is rewritten in place. */
function originHeaders(): (origin: string) => Buffer {
  const byLength: Buffer[] = []
  return (origin) => {
    byLength[origin.length] ??= encodeHeaders([[ORIGIN_HEADER, Buffer.from(origin)]])
    const headers = byLength[origin.length]
    const start = headers.length - origin.length
    for (let index = 0; index < origin.length; index++) headers[start + index] = origin.charCodeAt(index)
    return headers
  }
}
