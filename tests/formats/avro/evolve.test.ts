import { expect, test } from 'vitest'
import { conformer } from '../../../services/formats/avro/codec.js'
import { evolver } from '../../../services/formats/avro/evolve.js'
import { parseSchema } from '../../../services/formats/avro/parse.js'
import { field, record } from './support.js'

const colours = (symbols: string[], more = {}) => ({ type: 'enum', name: 'Colour', symbols, ...more })
const event = (name: string, type: string) => ({ type: 'record', name, fields: [{ name: 'n', type }] })

test.each<[unknown, unknown, unknown]>([
  ['int', 'double', 7],
  ['long', { type: 'long', tsType: 'number' }, 7n],
  ['string', 'bytes', 'é'],
  ['bytes', 'string', Buffer.from('é')],
  ['int', ['null', 'long'], 7],
  [{ type: 'map', values: 'int' }, { type: 'map', values: 'long' }, { a: 1 }],
  [colours(['red', 'teal']), colours(['red', 'other'], { default: 'other' }), 'teal'],
  [[event('A', 'int'), event('B', 'int')], [event('B', 'long'), event('A', 'int')], { $type: 'B', n: 1 }],
  [field('int', { default: 3 }), 'long', undefined],
])('a kept %j becomes a %j as it would if it were written and read back', (from, to, x) => {
  const writer = parseSchema(record({ x: from, gone: 'int' } as any))
  const reader = parseSchema(record({ x: to, added: field('string', { default: 'new' }) } as any))
  expect(evolver(reader, writer)({ x, gone: 1 })).toEqual(conformer(reader, writer)({ x, gone: 1 }))
})
