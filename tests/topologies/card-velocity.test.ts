import { testDriver } from 'tidemark/testing'
import { expect, it } from 'vitest'
import { Payment, VelocityAlert } from '../../schemas/index.js'
import cardVelocity from '../../topologies/card-velocity.js'
import { replayed } from '../support/replayed.js'

it('finds the two bursts in the sample', async () => {
  const [alerts] = await replayed(cardVelocity, { payments: 'topologies/samples/card-velocity/payments.csv' }, 'alerts')
  expect(alerts.map(({ card, status }) => `${card} ${status}`)).toEqual([
    'card-03 raised',
    'card-03 cleared',
    'card-09 raised',
    'card-09 cleared',
  ])
})

it('raises one alert for a burst, and clears it when all has gone quiet', async () => {
  const job = await testDriver(cardVelocity, { params: { limit: 3, span: '2m' } })
  const alerts = job.output('alerts', VelocityAlert)
  const pay = (card: string, ...seconds: number[]) =>
    seconds.map((second) => ({ card, ts: second * 1000, merchant: 'books', cents: 100 }))
  await job
    .input('payments', Payment)
    .send([
      ...pay('slow', 0),
      ...pay('fast', 0),
      ...pay('slow', 60),
      ...pay('fast', 120, 118),
      ...pay('slow', 121),
      ...pay('fast', 130),
    ])
  expect(alerts.take()).toEqual([{ card: 'fast', ts: 120_000, status: 'raised', since: 0 }])
  await job.crash()
  await job.wait('2m')
  expect(alerts.take()).toEqual([])
  await job.wait('10s')
  expect(alerts.take()).toEqual([{ card: 'fast', ts: 250_000, status: 'cleared', since: 130_000 }])
  expect([job.state('velocity', 'fast'), job.state('velocity', 'slow')]).toEqual([[], []])
})
