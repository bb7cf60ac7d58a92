/** Nexmark's events: people join an auction site, open auctions and bid. All three kinds share one topic, as flat JSON. */
import { json, type Stream, schema, type TopologyBuilder } from 'tidemark'

export interface Person {
  kind: 'person'
  ts: number
  id: number
  name: string
  emailAddress: string
  creditCard: string
  city: string
  state: string
  extra: string
}

export interface Auction {
  kind: 'auction'
  ts: number
  id: number
  itemName: string
  description: string
  initialBid: number
  reserve: number
  expires: number
  seller: number
  category: number
  extra: string
}

export interface Bid {
  kind: 'bid'
  ts: number
  auction: number
  bidder: number
  price: number
  channel: string
  url: string
  extra: string
}

export type Event = Person | Auction | Bid

/** The fields beside `kind` and `ts`, which all events have. */
type Field = Exclude<keyof Person | keyof Auction | keyof Bid, 'kind' | 'ts'>

/** In the order in which events have them. */
export const FIELDS: Readonly<Record<Field, 'long' | 'string'>> = {
  id: 'long',
  name: 'string',
  emailAddress: 'string',
  creditCard: 'string',
  city: 'string',
  state: 'string',
  itemName: 'string',
  description: 'string',
  initialBid: 'long',
  reserve: 'long',
  expires: 'long',
  seller: 'long',
  category: 'long',
  auction: 'long',
  bidder: 'long',
  price: 'long',
  channel: 'string',
  url: 'string',
  extra: 'string',
}

type Read<E, F> = E extends Event ? Pick<E, (F | 'kind' | 'ts') & keyof E> : never

/** The events by kind, read with a schema of just these fields, as Flink's table declares just the columns that a query names. */
export function events<F extends Field>(
  t: TopologyBuilder,
  ...fields: F[]
): { people: Stream<Read<Person, F>>; auctions: Stream<Read<Auction, F>>; bids: Stream<Read<Bid, F>> } {
  const Event = schema<Pick<Event, 'kind' | 'ts'>>({
    type: 'record',
    name: 'Event',
    fields: [
      { name: 'kind', type: 'string' },
      { name: 'ts', type: 'long', tsType: 'number' },
      ...fields.map((name) => ({ name, type: ['null', FIELDS[name]], default: null, tsType: 'number' })),
    ],
  })
  const all = t.source('events', Event, { time: 'ts', grace: '4s', format: json() })
  const only = <E extends Event>(kind: E['kind']) => all.filter((event) => event.kind === kind) as Stream<Read<E, F>>
  // A step that leads to no sink is refused, so each kind is made when it is asked for.
  return {
    get people() {
      return only<Person>('person')
    },
    get auctions() {
      return only<Auction>('auction')
    },
    get bids() {
      return only<Bid>('bid')
    },
  }
}
