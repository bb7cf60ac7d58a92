import { spawnSync } from 'node:child_process'
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { dirname, join, resolve } from 'node:path'
import { Command } from 'commander'
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest'
import { define } from '../../../services/cli/commands/schema.js'
import { planInput, readSplit } from '../../../services/formats/files/input.js'
import { readSchemaFile } from '../../../services/formats/schemas/files.js'
import { MockRegistry } from '../../support/registry-mock.js'
import { decode, encode, field, record } from '../avro/support.js'

let folder: string
beforeEach(() => {
  folder = mkdtempSync(join(tmpdir(), 'tidemark-schema-'))
  vi.spyOn(console, 'error').mockImplementation(() => {})
})
afterEach(() => rmSync(folder, { recursive: true }))

function put(name: string, content: unknown): string {
  const path = join(folder, name)
  mkdirSync(dirname(path), { recursive: true })
  writeFileSync(path, typeof content === 'string' ? content : JSON.stringify(content))
  return path
}

async function schema(...args: string[]) {
  const command = new Command('schema').exitOverride()
  define(command)
  await command.parseAsync(args, { from: 'user' })
}

describe('schema types', () => {
  test('has been run on the bundled schemas', async () => {
    await expect(schema('types', 'schemas', '--check')).resolves.toBeUndefined()
  })

  test('gives types that compile, refuse what is wrong, and whose values hold every type that they use', async () => {
    const money = { type: 'bytes', logicalType: 'decimal', precision: 9, scale: 2 }
    const doc = 'Ends early */ export const injected = 1 /*\n/ @ts-nocheck\u2028more'
    put('side.avsc', { type: 'enum', name: 'Side', namespace: 'shop', symbols: ['BUY', 'SELL'], doc })
    put('address.avsc', record({ city: 'string' }, 'geo.Address'))
    put('odd.avsc', [
      record({}, 'schema'),
      record({}, 'mail.Address'),
      record({}, 'OrderInput'),
      record({ a: 'int' }, 'class'),
    ])
    const fields = {
      id: field('long', { doc }),
      count: field('long', { tsType: 'number', default: 1 }),
      side: 'Side',
      to: 'geo.Address',
      from: field(['null', 'geo.Address'], { default: null }),
      prices: { type: 'array', items: ['null', money] },
      grid: field({ type: 'array', items: { type: 'array', items: 'int' } }, { default: [] }),
      parts: field({ type: 'map', values: 'Order' }, { default: {} }),
    }
    put('a-order.avsc', { ...record(fields, 'shop.Order'), doc })
    await schema('types', folder)
    put(
      'use.ts',
      `import { Decimal, type Row, type Schema } from 'tidemark'
import { Order } from './index.js'
type Input = typeof Order extends Schema<Order, infer Write> ? Write : never
declare const order: Order
export const read: [bigint, number, 'BUY' | 'SELL', Decimal | null, Row, Input] = [order.id, order.count, order.side, order.prices[0], order, order]
export const least: Input = { id: 1, side: 'BUY', to: { city: 'Oslo' }, prices: [Decimal.from(1), '2.50'] }
// @ts-expect-error
export const wrongSymbol: Input = { ...least, side: 'HOLD' }
// @ts-expect-error
export const missing: Input = { id: 1n, side: 'BUY', prices: [] }
// @ts-expect-error
export const unchecked: string = order.from.city`,
    )
    put('package.json', { type: 'module' })
    put(
      'api.ts',
      ['records/schema', 'values/decimal']
        .map((name) => `export * from '${resolve(`services/engine/${name}.js`)}'`)
        .join('\n'),
    )
    const compilerOptions = {
      strict: true,
      noEmit: true,
      module: 'nodenext',
      lib: ['es2023'],
      types: [],
      paths: { tidemark: ['./api.ts'] },
    }
    put('tsconfig.json', { compilerOptions })
    const compiled = spawnSync(process.execPath, ['node_modules/typescript/bin/tsc', '-p', folder], {
      encoding: 'utf8',
    })
    expect([compiled.stdout, compiled.status]).toEqual(['', 0])

    const generated = await import(join(folder, 'index.ts'))
    expect(Object.keys(generated).sort()).toEqual([
      'Odd',
      'Order',
      'OrderInput',
      'class_',
      'geo_Address',
      'mail_Address',
      'schema_',
    ])
    const order = { id: 1n, count: 1, side: 'BUY', to: { city: 'Oslo' }, from: null, prices: [], grid: [], parts: {} }
    expect(decode(generated.Order.avro, encode(readSchemaFile(join(folder, 'a-order.avsc')), order))).toEqual(order)
  })

  test('carries --longs number to the runtime, and keeps it on the next run', async () => {
    put('r.avsc', record({ n: 'long' }))
    await schema('types', folder, '--longs', 'number')
    put('r.avsc', record({ n: 'long', m: 'long' }))
    await expect(schema('types', folder, '--check')).rejects.toThrow('out of date')
    await schema('types', folder)
    expect(readFileSync(join(folder, 'index.ts'), 'utf8')).toContain('m: number\n')
    const { R } = await import(join(folder, 'index.ts'))
    expect(decode(R.avro, encode(R.avro, { n: 1n, m: 2n }))).toEqual({ n: 1, m: 2 })
  })

  test.each<[Record<string, unknown>, RegExp]>([
    [{ 'notes.txt': '' }, /no \.avsc, \.proto or \.schema\.json files/],
    [{ 'a.avsc': '{"type": "record",}' }, /a\.avsc is not valid JSON at character 19/],
    [{ 'a.avsc': record({ b: 'Missing' }) }, /a\.avsc: .*undefined type name: Missing/],
    [{ 'a.avsc': record({ b: 'int' }), 'b.avsc': record({ b: 'long' }) }, /a\.avsc and .*b\.avsc define R differently/],
    [{ 'a.avsc': record({ a: record({}, 'In'), b: record({ c: 'int' }, 'In') }) }, /duplicate type name: In/],
    [{ 'a.avsc': record({}), 'index.ts': 'export const mine = 1' }, /not written by this command/],
  ])('refuses %j', async (files, message) => {
    for (const [name, content] of Object.entries(files)) put(name, content)
    await expect(schema('types', folder)).rejects.toThrow(message)
    expect(existsSync(join(folder, 'index.ts'))).toBe('index.ts' in files)
  })
})

describe('schema infer', () => {
  /** The drafted fields' types, and the file's rows as the draft reads them. */
  async function drafted(name: string, text: string, ...args: string[]) {
    const [path, saved] = [put(name, text), join(folder, 'draft.avsc')]
    await schema('infer', path, '--save', saved, '--force', ...args)
    const draft = readSchemaFile(saved)
    const rows: any[] = []
    const [split] = (await planInput({ binding: path, schema: draft })).splits
    await readSplit(split, { row: (row) => rows.push(row), bad: ({ message }) => rows.push(message) })
    return { name: draft.name, types: Object.fromEntries(draft.fields.map(({ name, type }) => [name, type])), rows }
  }

  test('types CSV columns by all of their cells, and keeps codes as text', async () => {
    const { name, types, rows } = await drafted(
      'daily-sales.csv',
      `code,hex,n,big,huge,Unit Price (€),at,day,ok,late
007,0E68,1,9007199254740993,99999999999999999999,1,2024-03-04T13:30:00Z,2024-03-04,true,1
12,12E3,,2,1,2.5,2024-03-04 13:30:00.000001,2024-03-05,FALSE,x
`,
    )
    expect(name).toBe('DailySales')
    expect(types).toEqual({
      ...{ code: 'string', hex: 'string', n: ['null', 'int'], big: 'long', huge: 'string', Unit_Price: 'double' },
      at: { type: 'long', logicalType: 'timestamp-micros' },
      day: { type: 'int', logicalType: 'date' },
      ...{ ok: 'boolean', late: 'string' },
    })
    expect(rows).toMatchObject([
      { code: '007', big: 9007199254740993n },
      { n: null, Unit_Price: 2.5, ok: false },
    ])
  })

  test('knows decimal commas, and other texts for null', async () => {
    const { types, rows } = await drafted('a.csv', 'price;unclear\n1,5;1,234\n1,250;2,345\n')
    expect([types, rows[1]]).toEqual([
      { price: 'double', unclear: 'string' },
      { price: 1.25, unclear: '2,345' },
    ])
    expect((await drafted('b.csv', 'n,m\n1,a\nNA,b\n', '--nulls', 'NA')).types.n).toEqual(['null', 'int'])
  })

  test('follows JSON into objects and arrays, and never takes a string for a number', async () => {
    const lines = [
      '{"id":"7","user-id":1,"mixed":1,"user":{"tags":[],"age":3}}',
      '{"id":"8","user-id":9007199254740993,"mixed":"a","user":{"tags":[1.5,2]}}',
    ]
    const { types, rows } = await drafted('events.jsonl', lines.join('\n'), '--record', 'app.Event')
    expect(types).toMatchObject({
      id: 'string',
      user_id: 'long',
      mixed: ['int', 'string'],
      user: { name: 'app.EventUser' },
    })
    expect(rows[1]).toEqual({ id: '8', user_id: 9007199254740993n, mixed: 'a', user: { tags: [1.5, 2], age: null } })
  })

  test('names the line of an unreadable row, and refuses a file with no rows', async () => {
    await expect(drafted('a.jsonl', '{"a":1}\n{"a":\n')).rejects.toThrow('line 2')
    await expect(drafted('a.csv', 'a,b\n')).rejects.toThrow('no rows')
  })
})

test('schema pull saves a subject with its references, and replaces a changed file only when forced', async ({
  onTestFinished,
}) => {
  const mock = await MockRegistry.start()
  onTestFinished(() => mock.stop())
  const [address, path] = [record({ city: 'string' }, 'geo.Address'), join(folder, 'schemas', 'order.avsc')]
  const pull = (...args: string[]) => schema('pull', 'orders-value', '--registry', mock.url, '--save', path, ...args)
  await expect(pull()).rejects.toThrow('The subject orders-value is not in the registry.')
  mock.add('address', address)
  mock.add('orders-value', record({ id: 'long' }))
  mock.add('orders-value', record({ to: 'geo.Address' }), {
    references: [{ name: 'geo.Address', subject: 'address', version: 1 }],
  })
  await pull()
  expect(readSchemaFile(path)).toEqual(record({ to: address }))
  await expect(pull('--subject-version', '1')).rejects.toThrow('--force')
  await pull('--subject-version', '1', '--force')
  expect(readSchemaFile(path)).toEqual(record({ id: 'long' }))
})
