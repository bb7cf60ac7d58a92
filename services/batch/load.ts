/** Loads files into a topic. Every row is read and encoded before the first is sent, so a bad one leaves no trace. */
import { messageOf, TidemarkError, UsageError } from '../engine/errors.js'
import { partitionOfBytes } from '../engine/murmur2.js'
import { LANES_OF_A_KIND } from '../engine/order.js'
import { openOutputs, planOutput } from '../formats/files/output.js'
import {
  Admin,
  encodeHeaders,
  IdempotentProducer,
  maxRecordBytes,
  Outbox,
  type OutputTopic,
  type TopicDescription,
} from '../kafka/index.js'
import { ORIGIN_HEADER, originOf } from '../kafka/records/origin.js'
import { committedRecords } from '../kafka/topic-records.js'
import { fileSource } from './file-source.js'
import { StagedRows, type Staging } from './load-rows.js'
import { type Transfer, type Transferred, transferSpill } from './topics.js'

export interface LoadRequest extends Transfer, Staging {
  readonly files: readonly string[]
  /** Of a topic that is created. The default is the cluster's. */
  readonly partitions?: number
  readonly append?: boolean
}

const UNDO_WAIT_MS = 10_000
/** Their count, the name and the lengths, and the longest `FILE.ROW`. */
const HEADERS_BYTES = 3 + ORIGIN_HEADER.length + 24

export async function load(request: LoadRequest): Promise<Transferred & { readonly partitions: number }> {
  const { cluster, topic, files, schema, fileFormat: format, formatName, key, sortBy, rejects, control } = request
  const expected = schema ? undefined : [...key, ...(sortBy === undefined ? [] : [sortBy])]
  const source = await fileSource({ binding: files, format, formatName, schema, expected })
  const admin = new Admin(cluster)
  const [existing] = await admin.describeTopics([topic], control.signal)
  const firstFile = existing ? await nextFileNumber(request, existing) : 0
  if (firstFile + source.paths.length > LANES_OF_A_KIND) {
    throw new UsageError(`Topic "${topic}" can hold the rows of at most ${LANES_OF_A_KIND} files.`)
  }
  const kept = rejects === undefined ? [] : [planOutput({ binding: rejects, formatName: 'jsonl' })]
  const outputs = await openOutputs(kept, source.paths)
  const spill = transferSpill()
  try {
    const staged = new StagedRows(request, spill)
    await control.race(staged.read(source, outputs.writers[0]))
    if (!existing) await admin.createTopics([{ name: topic, partitions: request.partitions }], control.signal)
    let sending = false
    try {
      const output = await admin.outputTopic(topic, undefined, control.signal)
      await staged.refuseLargerThan(maxRecordBytes(output) - HEADERS_BYTES)
      sending = true
      await send(request, staged, output, firstFile)
      await outputs.commit()
      return { written: staged.count, rejected: staged.rejected, partitions: output.partitions }
    } catch (error) {
      const undone = !existing && (await deleted(admin, topic))
      if (!sending || undone) throw error
      const reason = control.signal.aborted ? 'Cancelled.' : messageOf(error)
      const message = `${reason} Topic "${topic}" may now hold only some of the rows. Delete it and load them again.`
      throw error instanceof TidemarkError ? Object.assign(error, { message }) : new TidemarkError(message)
    }
  } finally {
    spill.close()
    await outputs.abort()
  }
}

/** Also refuses a topic that cannot take the load. */
async function nextFileNumber(
  { cluster, partitions, append, control }: LoadRequest,
  topic: TopicDescription,
): Promise<number> {
  if (partitions !== undefined && partitions !== topic.partitions) {
    throw new UsageError(
      `Topic "${topic.name}" exists, and its count of partitions is ${topic.partitions}. Leave out --partitions, or load another topic.`,
    )
  }
  let next = 0
  for await (const { records } of committedRecords(cluster, topic, control.signal)) {
    while (records.next()) {
      if (!append) throw new UsageError(`Topic "${topic.name}" already holds records. To add to them, give --append.`)
      next = Math.max(next, (originOf(records)?.file ?? -1) + 1)
    }
  }
  return next
}

function deleted(admin: Admin, topic: string): Promise<boolean> {
  return admin.deleteTopics([topic], AbortSignal.timeout(UNDO_WAIT_MS)).then(
    () => true,
    () => false,
  )
}

async function send(request: LoadRequest, staged: StagedRows, output: OutputTopic, firstFile: number): Promise<void> {
  const { cluster, control, onProgress } = request
  const producer = new IdempotentProducer(cluster)
  const outbox = new Outbox()
  const partitions = Array.from({ length: output.partitions }, (_, partition) => outbox.partition(output, partition))
  const headersOf = originHeaders()
  const timestamp = Date.now()
  let count = 0
  let sent: Promise<unknown> = Promise.resolve()
  try {
    await staged.drain(
      ({ bytes, keyStart, keyEnd, hasKey, end, file, row }) => {
        const partition = hasKey
          ? partitionOfBytes(bytes, keyStart, keyEnd, output.partitions)
          : count % output.partitions
        const headers = headersOf(`${firstFile + file}.${row}`)
        partitions[partition].append(timestamp, hasKey ? bytes : null, keyStart, keyEnd, bytes, keyEnd, end, headers)
        count++
      },
      async () => {
        await sent
        await control.pass()
        if (outbox.recordCount === 0) return
        sent = producer.send(outbox, control.signal)
        // It is awaited after the next rows are packed.
        sent.catch(() => {})
        onProgress({ phase: 'writing', fraction: count / staged.count, read: staged.count })
      },
    )
    await sent
  } finally {
    producer.close()
  }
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
