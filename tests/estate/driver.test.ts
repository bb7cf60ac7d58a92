import { agg, schema, type TopologyBuilder, topology, tumbling } from 'tidemark'
import { testDriver } from 'tidemark/testing'
import { expect, expectTypeOf, it } from 'vitest'

type Order = { id: string; shop: string; ts: number }
const TIMED = { time: 'ts', grace: '0s' } as const
const order: Order = { id: 'o1', shop: 'a', ts: 1000 }
const sent = { key: 'k1', headers: { trace: 't1' } }
const driverOf = (define: (t: TopologyBuilder) => void) => testDriver(topology('estate', define), { tasks: 3 })

it('shows the message in a typed field, which sinks see and leave out', async () => {
  const Key = schema<{ id: bigint }>({ type: 'record', name: 'Key', fields: [{ name: 'id', type: 'long' }] })
  const Typed = schema<{ id: string }>({ type: 'record', name: 'Typed', fields: [{ name: 'id', type: 'string' }] })
  const driver = await driverOf((t) => {
    const orders = t.source('in', Typed, { meta: { as: 'kafka', key: Key, headers: 'bytes' } })
    orders
      .map(({ kafka }) => {
        expectTypeOf(kafka.key).toEqualTypeOf<{ id: bigint } | null>()
        expectTypeOf(kafka.headers.trace).toEqualTypeOf<Uint8Array | undefined>()
        return { seen: kafka }
      })
      .to('seen')
    orders.to('out', {
      key: (row) => Buffer.from(`#${row.kafka.key?.id}`),
      headers: (row) => ({ ...row.kafka.headers, from: row.kafka.topic, none: null }),
      topic: (row) => `orders.${row.id}`,
    })
  })
  await driver
    .input('in')
    .send({ id: 'x' }, { key: { id: 2n ** 60n }, headers: { trace: 't1' }, timestamp: 5, topic: 'eu' })
  const place = { topic: 'eu', partition: 0, offset: 0, timestamp: 5 }
  expect(driver.output('seen').rows()).toEqual([
    { seen: { key: { id: 2n ** 60n }, headers: { trace: Buffer.from('t1') }, ...place } },
  ])
  expect(driver.output('out').messages()).toEqual([
    { key: `#${2n ** 60n}`, value: { id: 'x' }, time: 5, headers: { trace: 't1', from: 'eu' }, topic: 'orders.x' },
  ])
})

it('keeps the key through stateless steps, the headers through look-ups and dedupe too, and neither through a window', async () => {
  const driver = await driverOf((t) => {
    const orders = t.source<Order>('in', { ...TIMED, meta: 'kafka' })
    const shops = t.table<{ shop: string }>('shops', { key: 'shop', meta: 'kafka' })
    const rates = t.table<{ shop: string; ts: number }>('rates', { key: 'shop', ...TIMED })
    orders
      .flatMap((row) => [row])
      .call('ask', async () => 1, { as: 'answer' })
      .to('stateless')
    orders.to('stripped', { key: () => null, headers: () => ({}) })
    const named = orders.join('named', shops, { on: 'shop', as: 'of' })
    named.to('lookedUp')
    named.leftJoin('rated', rates, { on: 'shop', as: 'rate' }).groupBy('id').dedupe('once').to('deduped')
    orders.groupBy('shop').window(tumbling('1s')).aggregate('count', { n: agg.count() }).to('counted')
  })
  await driver.input('shops').send({ shop: 'a' }, { headers: { trace: 'of the table' } })
  await driver.input('in').send(order, sent)
  await driver.input('in').send({ ...order, id: 'o2' })
  await driver.crash()
  await driver.advanceTo(9000)
  const seen = (sink: string) =>
    driver
      .output(sink)
      .messages()
      .map(({ key, headers }) => `${key} ${headers?.trace}`)
      .sort()
  expect(['stateless', 'stripped', 'lookedUp', 'deduped', 'counted'].map(seen)).toEqual([
    ['k1 t1', 'null undefined'],
    ['null undefined', 'null undefined'],
    ['a t1', 'a undefined'],
    ['o1 t1', 'o2 undefined'],
    ['a undefined'],
  ])
  expect(driver.output('lookedUp').rows()[0]).toEqual({ ...order, of: { shop: 'a' } })
})

it.each([
  [{ topic: () => 'no spaces' }, /"no spaces" cannot name a topic/],
  [{ headers: () => ({ 'tidemark.time': '1' }) }, /Tidemark's own/],
  [{ headers: () => ({ a: {} as string }) }, /a header is text or bytes/],
  [{ key: () => JSON.parse('{') }, /the key of "out" failed: .*driver\.test\.ts:\d+/],
])('sets a record aside whose sink function fails: %#', async (options, reason) => {
  const driver = await driverOf((t) => {
    const orders = t.source<Order>('in')
    orders.to('other')
    orders.to('out', options)
  })
  await driver.input('in').send(order)
  expect(driver.input('in').bad()).toMatchObject([{ reason: expect.stringMatching(reason) }])
  expect(driver.output('other').rows()).toEqual([])
})

it("sets a record aside whose own field has the message field's name", async () => {
  const driver = await driverOf((t) => t.source('in', { meta: 'kafka' }).to('out'))
  await driver.input('in').send({ kafka: 'Franz' })
  expect(driver.input('in').bad()).toMatchObject([{ reason: expect.stringContaining('Give meta another name') }])
})

it('leaves the message field out of the rows that changes and aggregates hold', async () => {
  const driver = await driverOf((t) => {
    const orders = t.source<Order>('in', { ...TIMED, meta: 'kafka' })
    const changes = orders.toTable('last', { key: 'id' }).changes()
    changes.to('changes')
    changes.map(({ after }) => after!).to('unwrapped')
    orders
      .groupBy('shop')
      .aggregate('best', { first: agg.top(1, 'ts'), all: agg.collect() })
      .to('held')
  })
  await driver.input('in').send(order, sent)
  await driver.advanceTo(2000)
  expect(driver.output('changes').rows()).toEqual([{ before: null, after: order }])
  expect(driver.output('unwrapped').rows()).toEqual([order])
  expect(driver.output('held').rows()).toEqual([{ shop: 'a', first: [order], all: [order] }])
})

it('refuses what cannot work', async () => {
  const Clash = schema({ type: 'record', name: 'Clash', fields: [{ name: 'kafka', type: 'string' }] })
  await expect(driverOf((t) => t.source('in', Clash, { meta: 'kafka' }).to('out'))).rejects.toThrow(
    'has a field of that name',
  )
  await expect(driverOf((t) => t.source('in').to('out', { topic: 'x' as never }))).rejects.toThrow('--out out=TOPIC')
  await expect(driverOf((t) => t.table('in', { key: 'id' }).to('out', { topic: () => 'x' }))).rejects.toThrow(
    'a deletion has no row',
  )
  await expect(driverOf((t) => t.source('in', { topics: [] }).to('out'))).rejects.toThrow('a list of names')
})
