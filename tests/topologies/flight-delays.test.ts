import { testDriver } from 'tidemark/testing'
import { expect, it } from 'vitest'
import { Airline, AirportDelays, Flight, Weather } from '../../schemas/index.js'
import flightDelays from '../../topologies/flight-delays.js'
import { checkFlightDelays } from './flight-delays-sql.js'

it('equals DuckDB on the sample, over a change of the clocks', async () => {
  const [flights, weather, airlines] = ['flights', 'weather', 'airlines'].map(
    (name) => `topologies/samples/flight-delays/${name}.csv`,
  )
  const rows = await checkFlightDelays({ flights, weather, airlines })
  expect(rows.reduce((sum, row) => sum + row.flights, 0)).toBe(120)
})

it('runs live, with weather that arrives after the flight', async () => {
  const job = await testDriver(flightDelays, { partitions: 2 })
  const noon = Date.parse('2024-01-15T17:00:00Z')
  const flight = { year: 2024, month: 1, day: 15, carrier: 'BW', origin: 'JFK' }
  await job.input('airlines', Airline).send({ carrier: 'BW', name: 'Bluewing Air' })
  await job.input('flights', Flight).send([
    { ...flight, dep_ts: noon - 1, dep_delay: 10 },
    { ...flight, dep_ts: noon, dep_delay: 40 },
    { ...flight, dep_ts: null, dep_delay: null },
  ])
  await job.input('weather', Weather).send({ origin: 'JFK', time_hour: noon, precip: 0.2 })
  await job.advanceTo('2024-01-17T05:00:00Z')
  expect(job.output('delays', AirportDelays).rows()).toEqual([
    {
      origin: 'JFK',
      windowStart: Date.parse('2024-01-15T05:00:00Z'),
      flights: 3,
      cancelled: 1,
      meanDelay: 25,
      meanDelayWhenWet: 40,
      worstDelay: 40,
      worstAirline: 'Bluewing Air',
    },
  ])
})
