import { DuckDBInstance } from '@duckdb/node-api'
import { expect } from 'vitest'
import flightDelays from '../../topologies/flight-delays.js'
import { replayed } from '../support/replayed.js'

const QUERY = `
  with flights as (
    select *, row_number() over () as row, coalesce(epoch_ms(dep_ts), epoch_ms(make_timestamp(year, month, day, 17, 0, 0))) as at_ms
    from read_csv($flights, nullstr = 'NA')
  ), weather as (
    select origin, precip, epoch_ms(time_hour) as at_ms from read_csv($weather, nullstr = 'NA')
  ), joined as (
    select f.*, a.name, f.at_ms - w.at_ms <= 3 * 3600000 and w.precip > 0 as wet,
      date_trunc('day', to_timestamp(f.at_ms / 1000)) as local_day
    from flights f asof left join weather w on f.origin = w.origin and f.at_ms >= w.at_ms
    left join read_csv($airlines) a on a.carrier = f.carrier
  )
  select origin, epoch_ms(local_day)::double as windowStart, count(*)::int as flights,
    (count(*) - count(dep_ts))::int as cancelled, sum(dep_delay)::double / count(dep_delay) as meanDelay,
    sum(dep_delay) filter (wet)::double / count(dep_delay) filter (wet) as meanDelayWhenWet,
    max(dep_delay)::int as worstDelay, first(name order by dep_delay desc, at_ms, row) filter (dep_delay is not null) as worstAirline
  from joined group by origin, local_day order by windowStart, origin`

/** Checks a replay of the files against the same job in DuckDB's SQL, and gives its rows. */
export async function checkFlightDelays(files: { flights: string; weather: string; airlines: string }) {
  const [rows] = await replayed(flightDelays, files, 'delays')
  const duck = await (
    await DuckDBInstance.create(':memory:', { threads: '1', autoinstall_known_extensions: 'false' })
  ).connect()
  await duck.run("set TimeZone = 'America/New_York'")
  const expected = (await duck.runAndReadAll(QUERY, files)).getRowObjects()
  duck.closeSync()
  expect(rows.map((row) => ({ ...row, windowStart: Date.parse(row.windowStart) }))).toEqual(expected)
  return rows
}
