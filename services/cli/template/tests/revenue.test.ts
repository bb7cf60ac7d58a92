import { testDriver } from 'tidemark/testing'
import { expect, it } from 'vitest'
import { Order, Revenue } from '../schemas/index.js'
import revenue from '../topologies/revenue.js'

const at = (time: string): number => Date.parse(`2025-03-01T${time}Z`)

it("sums a minute's paid orders once, through a crash, and sets a late one aside", async () => {
  const driver = await testDriver(revenue)
  const orders = driver.input('orders', Order)
  const results = driver.output('revenue', Revenue)

  await orders.send({ shop: 'oslo', placedAt: at('09:00:20'), cents: 4000, paid: true })
  await orders.send({ shop: 'oslo', placedAt: at('09:00:30'), cents: 900, paid: false })
  await driver.crash()
  await orders.send({ shop: 'oslo', placedAt: at('09:00:10'), cents: 500, paid: true })
  expect(results.take()).toEqual([])

  await driver.advanceTo(at('09:01:10'))
  expect(results.take()).toEqual([
    { shop: 'oslo', windowStart: at('09:00:00'), windowEnd: at('09:01:00'), orders: 2n, cents: 4500n },
  ])

  await orders.send({ shop: 'oslo', placedAt: at('09:00:59'), cents: 100, paid: true })
  expect(orders.late()).toHaveLength(1)
  expect(results.take()).toEqual([])
})
