/** What each query must give, as the benchmark states it: DuckDB's SQL over `people`, `auctions` and `bids`. */

export interface Query {
  readonly sql: string
  /** Its rows are updated, and the last of each key counts. */
  readonly isTable?: boolean
}

/** Over the table `events`. A bid's `number` is its place in the input, which orders those of one time. */
export const sqlOf = ({ sql }: Query): string =>
  `WITH people AS (FROM events WHERE kind = 'person'), auctions AS (FROM events WHERE kind = 'auction'),
        bids AS (SELECT *, row_number() OVER () number FROM events WHERE kind = 'bid')
   ${sql}`

const VALID_BIDS = 'auctions a JOIN bids b ON a.id = b.auction AND b.ts BETWEEN a.ts AND a.expires'
const LOT =
  'a.itemName, a.description, a.initialBid, a.reserve, a.ts opened, a.expires, a.seller, a.category, a.extra auctionExtra'
const WHOLE_BID = 'b.auction, b.bidder, b.price, b.channel, b.url, b.ts, b.extra'
const MEAN_PRICE = '(sum(price) // count(*))::BIGINT'
const DAY = 'ts // 86400000 * 86400000 "day"'

const levelsOf = (what: string, name: string): string =>
  `count(${what}) ${name.toLowerCase()}, count(${what}) FILTER (price < 10000) low${name},
   count(${what}) FILTER (price BETWEEN 10000 AND 999999) middle${name}, count(${what}) FILTER (price >= 1000000) high${name}`
const BIDS = levelsOf('*', 'Bids')
const STATISTICS = `${BIDS}, ${levelsOf('DISTINCT bidder', 'Bidders')}, ${levelsOf('DISTINCT auction', 'Auctions')}`

export const QUERIES: Readonly<Record<string, Query>> = {
  q0: { sql: 'SELECT auction, bidder, price, ts, extra FROM bids' },
  q1: { sql: 'SELECT auction, bidder, (price * 0.908)::DOUBLE price, ts, extra FROM bids' },
  q2: { sql: 'SELECT auction, price FROM bids WHERE auction % 123 = 0' },
  q3: {
    sql: `SELECT p.name, p.city, p.state, a.id FROM auctions a JOIN people p ON a.seller = p.id
          WHERE a.category = 10 AND p.state IN ('OR', 'ID', 'CA')`,
  },
  q4: {
    isTable: true,
    sql: `SELECT category, ${MEAN_PRICE} price
          FROM (SELECT a.category, max(b.price) price FROM ${VALID_BIDS} GROUP BY a.id, a.category) GROUP BY category`,
  },
  q5: {
    sql: `SELECT since, auction, count(*) bids FROM (SELECT auction, (ts // 2000 - unnest(range(5))) * 2000 since FROM bids)
          GROUP BY since, auction QUALIFY count(*) = max(count(*)) OVER (PARTITION BY since)`,
  },
  q6: {
    isTable: true,
    sql: `SELECT seller, ${MEAN_PRICE} price
          FROM (SELECT a.seller, max(b.price) price FROM ${VALID_BIDS} GROUP BY a.id, a.seller, a.expires
                QUALIFY row_number() OVER (PARTITION BY a.seller ORDER BY a.expires DESC, a.id) <= 10)
          GROUP BY seller`,
  },
  q7: {
    sql: 'SELECT auction, bidder, price, ts, extra FROM bids QUALIFY price = max(price) OVER (PARTITION BY ts // 10000)',
  },
  q8: {
    sql: `SELECT DISTINCT p.id, p.name, p.ts // 10000 * 10000 since
          FROM people p JOIN auctions a ON p.id = a.seller AND p.ts // 10000 = a.ts // 10000`,
  },
  q9: {
    isTable: true,
    sql: `SELECT b.auction, b.bidder, b.price, b.ts, b.extra, ${LOT} FROM ${VALID_BIDS}
          QUALIFY row_number() OVER (PARTITION BY a.id ORDER BY b.price DESC, b.number) = 1`,
  },
  q11: {
    sql: `SELECT bidder, count(*) bids, min(ts) since, max(ts) + 10000 ended
          FROM (SELECT *, count(*) FILTER (gap > 10000) OVER (PARTITION BY bidder ORDER BY ts) visit
                FROM (SELECT bidder, ts, ts - lag(ts) OVER (PARTITION BY bidder ORDER BY ts) gap FROM bids))
          GROUP BY bidder, visit`,
  },
  q15: { isTable: true, sql: `SELECT ${DAY}, ${STATISTICS} FROM bids GROUP BY ALL` },
  q16: {
    isTable: true,
    sql: `SELECT channel, ${DAY}, max(ts // 60000 * 60000) "minute", ${STATISTICS} FROM bids GROUP BY ALL`,
  },
  q17: {
    isTable: true,
    sql: `SELECT auction, ${DAY}, ${BIDS}, min(price) minPrice, max(price) maxPrice, ${MEAN_PRICE} avgPrice,
          sum(price)::BIGINT sumPrice FROM bids GROUP BY ALL`,
  },
  q18: {
    isTable: true,
    sql: `SELECT ${WHOLE_BID} FROM bids b WHERE number IN (SELECT max(number) FROM bids GROUP BY auction, bidder)`,
  },
  q19: {
    isTable: true,
    sql: `SELECT ${WHOLE_BID}, row_number() OVER (PARTITION BY auction ORDER BY price DESC, number) rank FROM bids b
          QUALIFY rank <= 10`,
  },
  q20: { sql: `SELECT ${WHOLE_BID}, ${LOT} FROM bids b JOIN auctions a ON b.auction = a.id WHERE a.category = 10` },
}
