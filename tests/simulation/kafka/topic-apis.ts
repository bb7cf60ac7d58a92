/** Metadata, and making and describing topics. */
import type { Handler } from './request.js'
import { Errors } from './wire.js'

const NO_ID = 'AAAAAAAAAAAAAAAAAAAAAA'

export const metadata: Handler = ({ kafka, view, broker, input, out }) => {
  const names = input.structs(() => [input.uuid(), input.string()][1])
  const list = (ids: number[]) => out.array(ids, (id) => out.int32(id))
  out.int32(0).structs(view.live, (id) => out.int32(id).string('127.0.0.1').int32(kafka.brokers[id].port).string(null))
  out.string('simulated').int32(broker.id)
  out.structs(names, (name) => {
    const topic = view.topics.get(name)
    out
      .int16(topic ? Errors.none : Errors.unknownTopicOrPartition)
      .string(name)
      .uuid(topic?.id ?? NO_ID)
      .int8(0)
    out.structs([...(topic?.partitions.entries() ?? [])], ([partition, { leader, log }]) => {
      out.int16(Errors.none).int32(partition).int32(leader).int32(log.epoch)
      for (const ids of [kafka.brokers.map(({ id }) => id), view.live, []]) list(ids)
    })
    out.int32(0)
  })
  out.int32(0)
}

export const createTopics: Handler = ({ kafka, broker, input, out }) => {
  const wanted = input.array(() => ({
    name: input.string(),
    partitions: [input.int32(), input.int16(), input.int32()][0],
    configs: Object.fromEntries(input.array(() => [input.string(), input.string()])),
  }))
  out.int32(0).array(wanted, ({ name, partitions, configs }) => {
    const code = broker.stale ? Errors.requestTimedOut : kafka.topic(name) ? Errors.topicAlreadyExists : Errors.none
    if (code === Errors.none) kafka.createTopic(name, Math.max(1, partitions), configs)
    out.string(name).int16(code).string(null)
  })
}

export const deleteTopics: Handler = ({ kafka, input, out }) =>
  out.int32(0).array(
    input.array(() => input.string()),
    (name) => out.string(name).int16(kafka.view.topics.delete(name) ? Errors.none : Errors.unknownTopicOrPartition),
  )

export const describeConfigs: Handler = ({ view, input, out }) => {
  const wanted = input.array(() => ({
    type: input.int8(),
    name: input.string(),
    names: input.array(() => input.string()),
  }))
  out.int32(0).array(wanted, ({ type, name }) => {
    const topic = view.topics.get(name)
    out
      .int16(topic ? Errors.none : Errors.unknownTopicOrPartition)
      .string(null)
      .int8(type)
      .string(name)
    out.array(Object.entries(topic?.configs ?? {}), ([key, value]) =>
      out.string(key).string(value).int8(0).int8(1).int8(0).int32(0),
    )
  })
}
