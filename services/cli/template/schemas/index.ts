// Written by `tidemark schema types` from the .avsc files in this folder. Do not edit.
// biome-ignore-all format: generated
import { schema } from 'tidemark'

export type Order = {
  shop: string
  placedAt: number
  cents: number
  paid: boolean
}
export type OrderInput = {
  shop: string
  placedAt: number | bigint
  cents: number
  paid: boolean
}
export const Order = schema<Order, OrderInput>({
  "type": "record",
  "name": "Order",
  "namespace": "shop",
  "fields": [
    { "name": "shop", "type": "string" },
    { "name": "placedAt", "type": { "type": "long", "logicalType": "timestamp-millis" } },
    { "name": "cents", "type": "int" },
    { "name": "paid", "type": "boolean" }
  ]
})

export type Revenue = {
  shop: string
  windowStart: number
  windowEnd: number
  orders: bigint
  cents: bigint
}
export type RevenueInput = {
  shop: string
  windowStart: number | bigint
  windowEnd: number | bigint
  orders: number | bigint
  cents: number | bigint
}
export const Revenue = schema<Revenue, RevenueInput>({
  "type": "record",
  "name": "Revenue",
  "namespace": "shop",
  "fields": [
    { "name": "shop", "type": "string" },
    { "name": "windowStart", "type": { "type": "long", "logicalType": "timestamp-millis" } },
    { "name": "windowEnd", "type": { "type": "long", "logicalType": "timestamp-millis" } },
    { "name": "orders", "type": "long" },
    { "name": "cents", "type": "long" }
  ]
})
