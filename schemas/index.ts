// Written by `tidemark schema types` from the .avsc files in this folder. Do not edit.
// biome-ignore-all format: generated
import { schema } from 'tidemark'

/** The name behind a carrier code. */
export type Airline = {
  carrier: string
  name: string
}
export type AirlineInput = {
  carrier: string
  name: string
}
/** The name behind a carrier code. */
export const Airline = schema<Airline, AirlineInput>({
  "type": "record",
  "name": "Airline",
  "namespace": "aviation",
  "doc": "The name behind a carrier code.",
  "fields": [
    { "name": "carrier", "type": "string" },
    { "name": "name", "type": "string" }
  ]
})

/** The departures of an airport on one local day. Delays are in minutes. */
export type AirportDelays = {
  origin: string
  windowStart: number
  flights: number
  cancelled: number
  meanDelay: number | null
  meanDelayWhenWet: number | null
  worstDelay: number | null
  worstAirline: string | null
}
export type AirportDelaysInput = {
  origin: string
  windowStart: number | bigint
  flights: number
  cancelled: number
  meanDelay: number | null
  meanDelayWhenWet: number | null
  worstDelay: number | null
  worstAirline: string | null
}
/** The departures of an airport on one local day. Delays are in minutes. */
export const AirportDelays = schema<AirportDelays, AirportDelaysInput>({
  "type": "record",
  "name": "AirportDelays",
  "namespace": "aviation",
  "doc": "The departures of an airport on one local day. Delays are in minutes.",
  "fields": [
    { "name": "origin", "type": "string" },
    { "name": "windowStart", "type": { "type": "long", "logicalType": "timestamp-millis" } },
    { "name": "flights", "type": "int" },
    { "name": "cancelled", "type": "int" },
    { "name": "meanDelay", "type": ["null", "double"] },
    { "name": "meanDelayWhenWet", "type": ["null", "double"] },
    { "name": "worstDelay", "type": ["null", "int"] },
    { "name": "worstAirline", "type": ["null", "string"] }
  ]
})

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

export type College = {
  id: string
  name: string
  location: string
}
export type CollegeInput = {
  id: string
  name: string
  location: string
}
export const College = schema<College, CollegeInput>({
  "type": "record",
  "name": "College",
  "namespace": "university",
  "fields": [
    { "name": "id", "type": "string" },
    { "name": "name", "type": "string" },
    { "name": "location", "type": "string" }
  ]
})

export type ConsolidatedProfessor = {
  pid: string
  pfirstname: string
  plastname: string
  college: College
}
export type ConsolidatedProfessorInput = {
  pid: string
  pfirstname: string
  plastname: string
  college: CollegeInput
}
export const ConsolidatedProfessor = schema<ConsolidatedProfessor, ConsolidatedProfessorInput>({
  "type": "record",
  "name": "ConsolidatedProfessor",
  "namespace": "university",
  "fields": [
    { "name": "pid", "type": "string" },
    { "name": "pfirstname", "type": "string" },
    { "name": "plastname", "type": "string" },
    {
      "name": "college",
      "type": {
        "type": "record",
        "name": "College",
        "namespace": "university",
        "fields": [
          { "name": "id", "type": "string" },
          { "name": "name", "type": "string" },
          { "name": "location", "type": "string" }
        ]
      }
    }
  ]
})

/** A customer, as their row in the shop's database. */
export type Customer = {
  id: number
  country: string
}
export type CustomerInput = {
  id: number
  country: string
}
/** A customer, as their row in the shop's database. */
export const Customer = schema<Customer, CustomerInput>({
  "type": "record",
  "name": "Customer",
  "namespace": "shop",
  "doc": "A customer, as their row in the shop's database.",
  "fields": [
    { "name": "id", "type": "int" },
    { "name": "country", "type": "string" }
  ]
})

/** One text. */
export type Document = {
  doc_id: string
  text: string
}
export type DocumentInput = {
  doc_id: string
  text: string
}
/** One text. */
export const Document = schema<Document, DocumentInput>({
  "type": "record",
  "name": "Document",
  "namespace": "text",
  "doc": "One text.",
  "fields": [
    { "name": "doc_id", "type": "string" },
    { "name": "text", "type": "string" }
  ]
})

/** A departure, on its local date. A cancelled flight has no time and no delay. */
export type Flight = {
  year: number
  month: number
  day: number
  carrier: string
  origin: string
  dep_ts: number | null
  /** Minutes. */
  dep_delay: number | null
}
export type FlightInput = {
  year: number
  month: number
  day: number
  carrier: string
  origin: string
  dep_ts: number | bigint | null
  /** Minutes. */
  dep_delay: number | null
}
/** A departure, on its local date. A cancelled flight has no time and no delay. */
export const Flight = schema<Flight, FlightInput>({
  "type": "record",
  "name": "Flight",
  "namespace": "aviation",
  "doc": "A departure, on its local date. A cancelled flight has no time and no delay.",
  "fields": [
    { "name": "year", "type": "int" },
    { "name": "month", "type": "int" },
    { "name": "day", "type": "int" },
    { "name": "carrier", "type": "string" },
    { "name": "origin", "type": "string" },
    { "name": "dep_ts", "type": ["null", { "type": "long", "logicalType": "timestamp-millis" }] },
    { "name": "dep_delay", "type": ["null", "int"], "doc": "Minutes." }
  ]
})

/** An order, as its row in the shop's database. */
export type Order = {
  id: number
  customer: number | null
  status: string
  cents: number
}
export type OrderInput = {
  id: number
  customer?: number | null
  status: string
  cents: number
}
/** An order, as its row in the shop's database. */
export const Order = schema<Order, OrderInput>({
  "type": "record",
  "name": "Order",
  "namespace": "shop",
  "doc": "An order, as its row in the shop's database.",
  "fields": [
    { "name": "id", "type": "int" },
    { "name": "customer", "type": ["null", "int"], "default": null },
    { "name": "status", "type": "string" },
    { "name": "cents", "type": "int" }
  ]
})

/** One use of a card. */
export type Payment = {
  card: string
  ts: number
  merchant: string
  cents: number
}
export type PaymentInput = {
  card: string
  ts: number | bigint
  merchant: string
  cents: number
}
/** One use of a card. */
export const Payment = schema<Payment, PaymentInput>({
  "type": "record",
  "name": "Payment",
  "namespace": "cards",
  "doc": "One use of a card.",
  "fields": [
    { "name": "card", "type": "string" },
    { "name": "ts", "type": { "type": "long", "logicalType": "timestamp-millis" } },
    { "name": "merchant", "type": "string" },
    { "name": "cents", "type": "int" }
  ]
})

export type Professor = {
  pid: string
  pfirstname: string
  plastname: string
  college: CollegeRef
}
export type ProfessorInput = {
  pid: string
  pfirstname: string
  plastname: string
  college: CollegeRefInput
}
export const Professor = schema<Professor, ProfessorInput>({
  "type": "record",
  "name": "Professor",
  "namespace": "university",
  "fields": [
    { "name": "pid", "type": "string" },
    { "name": "pfirstname", "type": "string" },
    { "name": "plastname", "type": "string" },
    {
      "name": "college",
      "type": { "type": "record", "name": "CollegeRef", "fields": [{ "name": "id", "type": "string" }] }
    }
  ]
})

export type CollegeRef = {
  id: string
}
export type CollegeRefInput = {
  id: string
}
export const CollegeRef = schema<CollegeRef, CollegeRefInput>({
  "type": "record",
  "name": "CollegeRef",
  "fields": [
    { "name": "id", "type": "string" }
  ],
  "namespace": "university"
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

/** What is remembered of a card. */
export type RecentPayments = {
  times: number[]
  alerted: boolean
}
export type RecentPaymentsInput = {
  times: readonly (number | bigint)[]
  alerted: boolean
}
/** What is remembered of a card. */
export const RecentPayments = schema<RecentPayments, RecentPaymentsInput>({
  "type": "record",
  "name": "RecentPayments",
  "namespace": "cards",
  "doc": "What is remembered of a card.",
  "fields": [
    {
      "name": "times",
      "type": { "type": "array", "items": { "type": "long", "logicalType": "timestamp-millis" } }
    },
    { "name": "alerted", "type": "boolean" }
  ]
})

/** A word that is not counted. */
export type StopWord = {
  stop: string
}
export type StopWordInput = {
  stop: string
}
/** A word that is not counted. */
export const StopWord = schema<StopWord, StopWordInput>({
  "type": "record",
  "name": "StopWord",
  "namespace": "text",
  "doc": "A word that is not counted.",
  "fields": [
    { "name": "stop", "type": "string" }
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

/** A card has begun, or ceased, to be used too often. */
export type VelocityAlert = {
  card: string
  ts: number
  status: VelocityStatus
  /** When the burst, or the rest, began. */
  since: number
}
export type VelocityAlertInput = {
  card: string
  ts: number | bigint
  status: VelocityStatus
  /** When the burst, or the rest, began. */
  since: number | bigint
}
/** A card has begun, or ceased, to be used too often. */
export const VelocityAlert = schema<VelocityAlert, VelocityAlertInput>({
  "type": "record",
  "name": "VelocityAlert",
  "namespace": "cards",
  "doc": "A card has begun, or ceased, to be used too often.",
  "fields": [
    { "name": "card", "type": "string" },
    { "name": "ts", "type": { "type": "long", "logicalType": "timestamp-millis" } },
    {
      "name": "status",
      "type": { "type": "enum", "name": "VelocityStatus", "symbols": ["raised", "cleared"] }
    },
    {
      "name": "since",
      "type": { "type": "long", "logicalType": "timestamp-millis" },
      "doc": "When the burst, or the rest, began."
    }
  ]
})

export type VelocityStatus = 'raised' | 'cleared'

/** An hourly report from an airport. */
export type Weather = {
  origin: string
  time_hour: number
  /** Inches. */
  precip: number | null
}
export type WeatherInput = {
  origin: string
  time_hour: number | bigint
  /** Inches. */
  precip: number | null
}
/** An hourly report from an airport. */
export const Weather = schema<Weather, WeatherInput>({
  "type": "record",
  "name": "Weather",
  "namespace": "aviation",
  "doc": "An hourly report from an airport.",
  "fields": [
    { "name": "origin", "type": "string" },
    { "name": "time_hour", "type": { "type": "long", "logicalType": "timestamp-millis" } },
    { "name": "precip", "type": ["null", "double"], "doc": "Inches." }
  ]
})

/** How often a word occurs. */
export type WordCount = {
  word: string
  count: bigint
}
export type WordCountInput = {
  word: string
  count: number | bigint
}
/** How often a word occurs. */
export const WordCount = schema<WordCount, WordCountInput>({
  "type": "record",
  "name": "WordCount",
  "namespace": "text",
  "doc": "How often a word occurs.",
  "fields": [
    { "name": "word", "type": "string" },
    { "name": "count", "type": "long" }
  ]
})
