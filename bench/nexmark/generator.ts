/**
 * Nexmark's input, with the benchmark's default proportions, skew and sizes. The same seed gives the same events, and a shorter
 * input is the beginning of a longer one.
 */
import { Random } from '../../dev/random.js'
import type { Auction, Bid, Event, Person } from './events.js'

const START = Date.UTC(2024, 0, 2)
const EVENTS_A_MILLISECOND = 10

/** Each cycle of 50 events is one person, three auctions and 46 bids. */
const CYCLE = 50
const AUCTIONS_A_CYCLE = 3
const FIRST_ID = 1000

/** Sellers and bidders are among so many of the newest people, and bids go to so many of the newest auctions. */
const ACTIVE_PEOPLE = 1000
const OPEN_AUCTIONS = 100
/** An event may name a person or an auction that is up to so many ids ahead. */
const LEAD = 10
/** One of each so many people is a hot seller, the next is a hot bidder, and one of each so many auctions is hot. */
const HOT_EVERY = 100
const HOT_SHARE = { seller: 3 / 4, bidder: 3 / 4, auction: 1 / 2, channel: 1 / 2 }
/** On average an auction lasts until 100 more have opened. That is 167 ms, so every bid is within a second of its auction's start. */
const LONGEST_AUCTION_MS = Math.round((2 * OPEN_AUCTIONS * CYCLE) / AUCTIONS_A_CYCLE / EVENTS_A_MILLISECOND)

/** Mean sizes, which `extra` makes up. A number counts for 8 bytes, and a bid's channel and URL come on top. */
const BYTES = { person: 200, auction: 500, bid: 100 }

const CHANNELS = 10_000
const HOT_CHANNELS = ['search', 'social', 'mail', 'app']
const STATES = ['AZ', 'CA', 'ID', 'OR', 'WA', 'WY']
const CITIES = 'Tucson,Mesa,Fresno,San Diego,Nampa,Salem,Eugene,Tacoma,Spokane,Casper'.split(',')
const GIVEN_NAMES = 'Ada,Bruno,Chloe,Dmitri,Elena,Farid,Grace,Hugo,Ines,Jonas,Keiko'.split(',')
const FAMILY_NAMES = 'Alvarez,Brandt,Costa,Dubois,Eriksen,Fischer,Gupta,Haddad,Ito'.split(',')

class Site {
  /** Random text is cut from this, which is far faster than drawing each letter. */
  private readonly letters: string
  private readonly urls: string[]
  /** The newest of each, from 0. */
  private person = -1
  private auction = -1

  constructor(private readonly random: Random) {
    this.letters = Buffer.from(random.list(2 ** 20, () => random.int(97, 122))).toString('latin1')
    this.urls = random.list(CHANNELS + HOT_CHANNELS.length, (channel) => {
      const page = `https://www.example.com/${this.text(3, 5)}/${this.text(3, 5)}/${this.text(3, 5)}/item.htm?query=1`
      return channel < CHANNELS && random.chance(0.9) ? `${page}&channel_id=${random.int(0, 2 ** 31)}` : page
    })
  }

  join(ts: number): Person {
    const { random } = this
    const name = `${random.pick(GIVEN_NAMES)} ${random.pick(FAMILY_NAMES)}`
    const emailAddress = `${this.text(3, 7)}@${this.text(3, 5)}.example`
    const creditCard = random.list(4, () => String(random.int(0, 9999)).padStart(4, '0')).join(' ')
    const [city, state] = [random.pick(CITIES), random.pick(STATES)]
    const extra = this.padding(BYTES.person - 8 - (name + emailAddress + creditCard + city + state).length)
    return { kind: 'person', ts, id: FIRST_ID + ++this.person, name, emailAddress, creditCard, city, state, extra }
  }

  open(ts: number): Auction {
    const { random } = this
    const [itemName, description, initialBid] = [this.text(3, 20), this.text(3, 100), this.price()]
    return {
      kind: 'auction',
      ts,
      id: FIRST_ID + ++this.auction,
      itemName,
      description,
      initialBid,
      reserve: initialBid + this.price(),
      expires: ts + random.int(1, LONGEST_AUCTION_MS),
      seller: this.idNear(this.person, ACTIVE_PEOPLE, HOT_SHARE.seller),
      category: random.int(10, 14),
      extra: this.padding(BYTES.auction - 6 * 8 - itemName.length - description.length),
    }
  }

  bid(ts: number): Bid {
    const { random } = this
    const isHot = random.chance(HOT_SHARE.channel)
    const channel = random.int(0, (isHot ? HOT_CHANNELS.length : CHANNELS) - 1)
    return {
      kind: 'bid',
      ts,
      auction: this.idNear(this.auction, OPEN_AUCTIONS, HOT_SHARE.auction),
      bidder: this.idNear(this.person, ACTIVE_PEOPLE, HOT_SHARE.bidder, 1),
      price: this.price(),
      channel: isHot ? HOT_CHANNELS[channel] : `channel-${channel}`,
      url: this.urls[isHot ? CHANNELS + channel : channel],
      extra: this.padding(BYTES.bid - 4 * 8),
    }
  }

  private idNear(newest: number, active: number, hotShare: number, hotPlace = 0): number {
    if (this.random.chance(hotShare)) return FIRST_ID + newest - (newest % HOT_EVERY) + hotPlace
    return FIRST_ID + this.random.int(Math.max(0, newest - active + 1), newest + LEAD)
  }

  /** In cents, from a dollar to a million, with each power of ten as likely as the next. */
  private price(): number {
    return Math.round(100 * 10 ** (6 * this.random.next()))
  }

  private text(shortest: number, longest: number): string {
    const from = this.random.int(0, this.letters.length - longest)
    return this.letters.slice(from, from + this.random.int(shortest, longest))
  }

  private padding(mean: number): string {
    return this.text(Math.round(0.8 * mean), Math.round(1.2 * mean))
  }
}

export function* generate(count: number, seed = 1): Generator<Event> {
  const site = new Site(new Random(seed))
  for (let number = 0; number < count; number++) {
    const ts = timeOf(number)
    const place = number % CYCLE
    yield place === 0 ? site.join(ts) : place <= AUCTIONS_A_CYCLE ? site.open(ts) : site.bid(ts)
  }
}

export const timeOf = (number: number): number => START + Math.floor(number / EVENTS_A_MILLISECOND)
