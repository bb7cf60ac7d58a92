import { join } from 'node:path'
import { expect, it } from 'vitest'
import { checkFlightDelays } from '../topologies/flight-delays-sql.js'

it('flight-delays on nycflights13 equals DuckDB', async () => {
  const at = (name: string) => join(process.env.DATA ?? '', 'nycflights13', name)
  const rows = await checkFlightDelays({
    flights: at('flights-2013-01.csv'),
    weather: at('weather.csv'),
    airlines: at('airlines.csv'),
  })
  const total = (field: string) => rows.reduce((sum, row) => sum + row[field], 0)
  expect([total('flights'), total('cancelled')]).toEqual([27_004, 521])
})
