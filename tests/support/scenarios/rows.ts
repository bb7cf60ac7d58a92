/** Seeded input for the scenarios. Every row is plain JSON. */
import { Random } from '../../../dev/random.js'

export type Order = { ts: number; user: string; item: string; amount: number | null; quantity: string }
export type Click = { ts: number; user: string; page: number }
export type Price = { ts: number; item: string; price: number }
export type User = { id: string; country: string }

/** An hour before the start of the day on which clocks go forward in New York. */
export const START = Date.UTC(2024, 2, 10, 4)

/** The user, and the item, of the rows that only move time on. */
export const LAST = 'last'

/**
 * About `size` rows for each stream, over two hours, in the order of arrival. None is late in any partitioning that keeps
 * that order. No two rows of a source share a time, so the answer does not depend on which partition has which.
 */
export function scenarioRows(seed: number, size: number) {
  const random = new Random(seed)
  const user = () => `u${Math.min(random.int(0, 24), random.int(0, 24))}`
  const item = () => `i${random.int(0, 5)}`
  function stream<T>(count: number, make: () => T) {
    const step = Math.floor(7_200_000 / count)
    const times = random.list(count, (index) => START + index * step + random.int(0, step - 1))
    const arrivals = times.map((ts) => ({ ts, arrives: ts + random.int(0, 20_000) }))
    return arrivals.sort((a, b) => a.arrives - b.arrives).map(({ ts }) => ({ ts, ...make() }))
  }
  const amount = () => (random.chance(0.05) ? null : random.int(1, 9999) / 100)
  return {
    orders: stream(size, () => ({
      user: user(),
      item: item(),
      amount: amount(),
      quantity: `${random.int(1, 4)}`,
    })) as Order[],
    clicks: stream(size, () => ({ user: user(), page: random.int(1, 9) })) as Click[],
    prices: stream(Math.ceil(size / 10), () => ({ item: item(), price: random.int(1, 500) / 10 })) as Price[],
    users: random.list(20, (index) => ({ id: `u${index}`, country: random.pick(['DE', 'JP', 'US']) })) as User[],
  }
}

/** One of each in every partition of its source closes all that the rows above opened in a live run. */
export function lastRows() {
  const ts = START + 10 * 86_400_000
  return {
    orders: { ts, user: LAST, item: LAST, amount: 0, quantity: '1' },
    clicks: { ts, user: LAST, page: 0 },
    prices: { ts, item: LAST, price: 0 },
  }
}
