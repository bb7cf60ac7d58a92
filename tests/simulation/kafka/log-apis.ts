/** Writing, reading and trimming. */
import { parseBatch, recordsOf } from './batches.js'
import type { Log } from './log.js'
import { type Handler, led, pause, type Request, readTopics, writeTopics } from './request.js'
import { Errors } from './wire.js'

export const produce: Handler = async (request) => {
  const { kafka, broker, view, input, out } = request
  const [transactionalId, , timeoutMs] = [input.string(), input.int16(), input.int32()]
  const topics = readTopics(input, () => ({ batch: parseBatch(input.bytes()) }))
  // No follower fetches from a deposed leader.
  if (broker.stale) await pause(timeoutMs)
  writeTopics(out, topics, ({ partition, batch }, topic) => {
    const found = view === kafka.view ? led(request, topic, partition) : Errors.requestTimedOut
    const limit = (name: string) => Number(view.topics.get(topic)!.configs[name])
    const attempt = () => {
      if (typeof found === 'number') return found
      if (batch.bytes.length > limit('max.message.bytes')) return Errors.messageTooLarge
      if (batch.maxTimestamp > Date.now() + limit('message.timestamp.after.max.ms')) return Errors.invalidTimestamp
      return found.log.produce(batch, kafka.transactions.includes(transactionalId, batch, found.log))
    }
    const result = attempt()
    const { code, baseOffset } = typeof result === 'number' ? { code: result, baseOffset: -1 } : result
    out.int16(code).int64(baseOffset).int64(-1).int64(0)
  })
  request.throttleMs = kafka.charge(broker, request.clientId, input.source.length)
  out.int32(request.throttleMs)
}

interface Wanted {
  partition: number
  leaderEpoch: number
  offset: number
  lastEpoch: number
  maxBytes: number
}

function readOne(request: Request, topicId: string, { partition, leaderEpoch, offset, lastEpoch, maxBytes }: Wanted) {
  const topic = [...request.view.topics.values()].find(({ id }) => id === topicId)
  const found = topic ? led(request, topic.name, partition) : Errors.unknownTopicId
  if (typeof found === 'number') return { code: found }
  const { log } = found
  if (leaderEpoch >= 0 && leaderEpoch !== log.epoch)
    return { code: leaderEpoch < log.epoch ? Errors.fencedLeaderEpoch : Errors.unknownLeaderEpoch }
  const ended = lastEpoch < 0 ? undefined : log.endOfEpoch(lastEpoch)
  if (offset < log.start || (lastEpoch >= 0 && !ended)) return { code: Errors.offsetOutOfRange }
  if (ended && (ended.epoch < lastEpoch || ended.end < offset)) return { code: Errors.none, log, diverging: ended }
  if (offset > log.end) return { code: Errors.offsetOutOfRange }
  return {
    code: Errors.none,
    log,
    batches: log.read(offset, log.lastStable, Math.min(maxBytes, request.kafka.fetchBytes)),
  }
}

function changeIn(logs: Log[], ms: number) {
  return new Promise<void>((resolve) => {
    const wake = () => {
      clearTimeout(timer)
      for (const log of logs) log.waiting.delete(wake)
      resolve()
    }
    const timer = setTimeout(wake, ms)
    for (const log of logs) log.waiting.add(wake)
  })
}

export const fetch: Handler = async (request) => {
  const { input, out } = request
  const [, maxWaitMs] = [input.int32(), input.int32(), input.take(17)]
  const topics = input.structs(() => ({
    id: input.uuid(),
    partitions: input.structs(() => ({
      ...{ partition: input.int32(), leaderEpoch: input.int32(), offset: input.int64(), lastEpoch: input.int32() },
      maxBytes: [input.int64(), input.int32()][1],
    })),
  }))
  for (const deadline = Date.now() + maxWaitMs; Date.now() < deadline; ) {
    const all = topics.flatMap(({ id, partitions }) => partitions.map((wanted) => readOne(request, id, wanted)))
    if (all.some(({ batches }) => batches?.length !== 0)) break
    await changeIn(
      all.map(({ log }) => log!),
      deadline - Date.now(),
    )
  }
  out.int32(0).int16(Errors.none).int32(0)
  out.structs(topics, ({ id, partitions }) =>
    out.uuid(id).array(partitions, (wanted) => {
      const { code, log, batches = [], diverging } = readOne(request, id, wanted)
      const until = batches.at(-1)?.lastOffset ?? -1
      const aborted = log?.aborted.filter(
        ({ firstOffset, lastOffset }) => lastOffset >= wanted.offset && firstOffset <= until,
      )
      out
        .int32(wanted.partition)
        .int16(code)
        .int64(log?.end ?? -1)
        .int64(log?.lastStable ?? -1)
        .int64(log?.start ?? -1)
      out.structs(aborted ?? [], ({ producerId, firstOffset }) => out.int64(producerId).int64(firstOffset))
      out.int32(-1).bytes(Buffer.concat(batches.map(({ bytes }) => bytes)))
      if (diverging) out.varint(1).varint(0).varint(13).int32(diverging.epoch).int64(diverging.end)
      out.tags()
    }),
  )
}

export const listOffsets: Handler = (request) => {
  const { input, out } = request
  const [, isCommitted] = [input.int32(), input.int8()]
  const topics = readTopics(input, () => ({ time: input.int64() }))
  writeTopics(out.int32(0), topics, ({ partition, time }, topic) => {
    const found = led(request, topic, partition)
    if (typeof found === 'number') return out.int16(found).int64(-1).int64(-1)
    const { log } = found
    const end = isCommitted ? log.lastStable : log.end
    const byTime = () =>
      log
        .read(log.start, end, Infinity)
        .flatMap(recordsOf)
        .find(({ timestamp, offset }) => timestamp >= time && offset >= log.start)
    return out
      .int16(Errors.none)
      .int64(-1)
      .int64(time === -2 ? log.start : time === -1 ? end : (byTime()?.offset ?? -1))
  })
}

export const deleteRecords: Handler = async (request) => {
  const { input, out, broker } = request
  const topics = readTopics(input, () => ({ offset: input.int64() }))
  const isStale = broker.stale !== undefined
  if (isStale) await pause(input.int32())
  writeTopics(out.int32(0), topics, ({ partition, offset }, topic) => {
    const found = isStale ? Errors.requestTimedOut : led(request, topic, partition)
    if (typeof found === 'number') return out.int64(-1).int16(found)
    if (offset > found.log.end) return out.int64(-1).int16(Errors.offsetOutOfRange)
    found.log.trim(offset)
    return out.int64(found.log.start).int16(Errors.none)
  })
}
