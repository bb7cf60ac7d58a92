// Written by `tidemark schema types` from the .avsc files in this folder. Do not edit.
// biome-ignore-all format: generated
import { schema } from 'tidemark'

/** The trades of a symbol in one window. */
export type Candle = {
  symbol: string
  windowStart: number
  windowEnd: number
  open: number
  high: number
  low: number
  close: number
  volume: bigint
}
export type CandleInput = {
  symbol: string
  windowStart: number | bigint
  windowEnd: number | bigint
  open: number
  high: number
  low: number
  close: number
  volume: number | bigint
}
/** The trades of a symbol in one window. */
export const Candle = schema<Candle, CandleInput>({
  "type": "record",
  "name": "Candle",
  "namespace": "market",
  "doc": "The trades of a symbol in one window.",
  "fields": [
    { "name": "symbol", "type": "string" },
    { "name": "windowStart", "type": { "type": "long", "logicalType": "timestamp-millis" } },
    { "name": "windowEnd", "type": { "type": "long", "logicalType": "timestamp-millis" } },
    { "name": "open", "type": "double" },
    { "name": "high", "type": "double" },
    { "name": "low", "type": "double" },
    { "name": "close", "type": "double" },
    { "name": "volume", "type": "long" }
  ]
})

/** The best bid and ask of a symbol. */
export type Quote = {
  symbol: string
  ts: number
  bid: number
  ask: number
}
export type QuoteInput = {
  symbol: string
  ts: number | bigint
  bid: number
  ask: number
}
/** The best bid and ask of a symbol. */
export const Quote = schema<Quote, QuoteInput>({
  "type": "record",
  "name": "Quote",
  "namespace": "market",
  "doc": "The best bid and ask of a symbol.",
  "fields": [
    { "name": "symbol", "type": "string" },
    { "name": "ts", "type": { "type": "long", "logicalType": "timestamp-millis" } },
    { "name": "bid", "type": "double" },
    { "name": "ask", "type": "double" }
  ]
})

/** A trade with one quote of its symbol. */
export type QuotedTrade = {
  symbol: string
  ts: number
  price: number
  size: number
  quoteTs: number
  bid: number
  ask: number
}
export type QuotedTradeInput = {
  symbol: string
  ts: number | bigint
  price: number
  size: number
  quoteTs: number | bigint
  bid: number
  ask: number
}
/** A trade with one quote of its symbol. */
export const QuotedTrade = schema<QuotedTrade, QuotedTradeInput>({
  "type": "record",
  "name": "QuotedTrade",
  "namespace": "market",
  "doc": "A trade with one quote of its symbol.",
  "fields": [
    { "name": "symbol", "type": "string" },
    { "name": "ts", "type": { "type": "long", "logicalType": "timestamp-millis" } },
    { "name": "price", "type": "double" },
    { "name": "size", "type": "int" },
    { "name": "quoteTs", "type": { "type": "long", "logicalType": "timestamp-millis" } },
    { "name": "bid", "type": "double" },
    { "name": "ask", "type": "double" }
  ]
})

/** One trade of a symbol. */
export type Trade = {
  symbol: string
  ts: number
  price: number
  size: number
}
export type TradeInput = {
  symbol: string
  ts: number | bigint
  price: number
  size: number
}
/** One trade of a symbol. */
export const Trade = schema<Trade, TradeInput>({
  "type": "record",
  "name": "Trade",
  "namespace": "market",
  "doc": "One trade of a symbol.",
  "fields": [
    { "name": "symbol", "type": "string" },
    { "name": "ts", "type": { "type": "long", "logicalType": "timestamp-millis" } },
    { "name": "price", "type": "double" },
    { "name": "size", "type": "int" }
  ]
})
