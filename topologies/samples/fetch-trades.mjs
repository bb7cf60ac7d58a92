#!/usr/bin/env node
// Stands in for a program that downloads the day's trades: writes the same thousand to the path that it is given.
import { writeFileSync } from 'node:fs'

const cents = { ACME: 4250, BOLT: 1875, CRUX: 9900, DUNE: 640 }
const stocks = Object.keys(cents)
let seed = 1
const below = (limit) => {
  seed = (seed * 48271) % 2147483647
  return seed % limit
}

const lines = Array.from({ length: 1000 }, () => {
  const stock = stocks[below(stocks.length)]
  cents[stock] += below(11) - 5
  return `${stock},${(cents[stock] / 100).toFixed(2)},${100 * (1 + below(9))}\n`
})
writeFileSync(process.argv[2], `stock,price,shares\n${lines.join('')}`)
console.log(`Wrote ${lines.length} trades to ${process.argv[2]}`)
