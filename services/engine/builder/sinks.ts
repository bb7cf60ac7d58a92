import { checkOptions } from '../diagnostics/check-options.js'
import { UsageError } from '../diagnostics/errors.js'
import { noteDeclared } from '../diagnostics/user-stack.js'
import { FUNCTION_KEY } from '../plan/steps.js'
import type { AnySchema, Row } from '../records/schema.js'
import { checkFields, isFromTable, listOf, schemaAndOptions } from './flow.js'
import { checkName, type Flow } from './graph.js'
import type { SinkOptions } from './types.js'

export function addSink(flow: Flow, name: string, second?: AnySchema | object, third?: object): void {
  const [schema, options = {}] = schemaAndOptions<SinkOptions<Row>>(second, third)
  const id = `sink:${checkName('to', name)}`
  checkOptions(`Sink "${name}"`, options, ['key', 'headers', 'topic', 'timestamp', 'format'])
  const { headers: headersOf, topic: topicOf, timestamp = 'write' } = options
  const keyOf = typeof options.key === 'function' ? options.key : undefined
  const keyFields = options.key === undefined || keyOf ? undefined : listOf(options.key as string | string[])
  const required = schema?.avro.fields.filter((field) => !('default' in field)) ?? []
  checkFields(flow, id, [...(keyFields ?? []), ...required.map((field) => field.name)])
  if (timestamp !== 'write' && timestamp !== 'event') {
    throw new UsageError(`The timestamp of sink "${name}" is 'write' or 'event'.`)
  }
  for (const [option, given] of Object.entries({ key: keyOf, headers: headersOf, topic: topicOf })) {
    if (given === undefined) continue
    if (typeof given !== 'function') {
      const fixed = option === 'topic' ? ` For one topic of another name, give --out ${name}=TOPIC.` : ''
      throw new UsageError(`Sink "${name}" takes a function of the row as its ${option}.${fixed}`)
    }
    if (isFromTable(flow) && option !== 'headers') {
      throw new UsageError(
        `Sink "${name}" writes a table, and a deletion has no row for its ${option} function to look at. Leave that out.`,
      )
    }
    noteDeclared(given)
  }
  if (listOf(options.format).some(({ kind }) => kind === 'debezium'))
    throw new UsageError(`Sink "${name}" has the format debezium(), which is only read.`)
  flow.graph.add({
    ...{ kind: 'sink', id, operator: 'sink', inputs: [flow.id], name, schema, timestamp, keyOf, headersOf, topicOf },
    key: keyOf ? [FUNCTION_KEY] : keyFields,
    formats: listOf(options.format),
    rowTypes: flow.graph.rowTypes,
  })
}
