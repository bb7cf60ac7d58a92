import { agg, csv, topology, tumbling } from 'tidemark'
import { Airline, AirportDelays, Flight, Weather } from '../schemas/index.js'

const format = csv({ nulls: ['NA'] })

/** A cancelled flight never departs, so it is placed at about noon of its day in New York. */
const departure = (flight: Flight): number => flight.dep_ts ?? Date.UTC(flight.year, flight.month - 1, flight.day, 17)

/** Flights, with the weather as of departure and the airline's name, summed up by airport and local day. */
export default topology('flight-delays', (t) => {
  const flights = t.source('flights', Flight, { time: departure, grace: '1d', format })
  const weather = t.table('weather', Weather, { key: 'origin', time: 'time_hour', grace: '1h', format })
  const airlines = t.table('airlines', Airline, { key: 'carrier' })

  flights
    .leftJoin('with-weather', weather, { on: 'origin', as: 'weather', maxAge: '3h' })
    .leftJoin('with-airline', airlines, { on: 'carrier', as: 'airline' })
    .groupBy('origin')
    .window(tumbling('1d', { zone: 'America/New_York' }))
    .aggregate('daily', {
      flights: agg.count(),
      cancelled: agg.count({ where: (flight) => flight.dep_ts === null }),
      meanDelay: agg.avg('dep_delay'),
      meanDelayWhenWet: agg.avg('dep_delay', { where: ({ weather }) => (weather?.precip ?? 0) > 0 }),
      worst: agg.top(1, 'dep_delay'),
    })
    .map(({ worst, ...day }) => ({
      ...day,
      worstDelay: worst.at(0)?.dep_delay ?? null,
      worstAirline: worst.at(0)?.airline?.name ?? null,
    }))
    .to('delays', AirportDelays)
})
