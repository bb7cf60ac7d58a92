import { readFileSync } from 'node:fs'
import { expect, test } from 'vitest'
import { checkPlan } from '../../services/engine/plan/checks.js'
import { replay } from '../../services/index.js'
import { loadPlan } from '../../services/program.js'
import prices from '../../topologies/prices.js'
import professors from '../../topologies/professors.js'
import { Folder, SAMPLES } from './support.js'

test('hello', async () => {
  const folder = new Folder()
  await folder.output(`replay hello --in input=${SAMPLES}/hello.csv --out output=helloworld.csv`)
  expect(folder.read('helloworld.csv')).toBe('"Hello, World!"\n')
})

test('prices gives the first, last, least and greatest price of each stock', async () => {
  const folder = new Folder()
  const trades = `${SAMPLES}/stock-trades.csv`
  await replay(prices, { in: { trades }, out: { prices: folder.at('prices.csv') } })
  const rows = readFileSync(trades, 'utf8')
    .trim()
    .split('\n')
    .slice(1)
    .map((line) => line.split(','))
  const expected = [...new Set(rows.map(([, stock]) => stock))].sort().map((stock) => {
    const own = rows.filter((row) => row[1] === stock).map((row) => Number(row[2]))
    return `${[stock, own[0], own.at(-1), Math.min(...own), Math.max(...own)]}\n`
  })
  expect(expected).toHaveLength(5)
  expect(folder.read('prices.csv')).toBe(`stock,open,close,low,high\n${expected.join('')}`)
})

test('prices compares numbers, finds its columns by name, and keeps its header with no rows', async () => {
  const folder = new Folder({ 'a.csv': 'Price,venue,Stock\n9,x,A\n100,y,A\n20.50,z,A\n', 'none.csv': 'stock,price\n' })
  const pricesOf = async (name: string) => {
    await replay(prices, { in: { trades: folder.at(name) }, out: { prices: folder.at('out.csv') } })
    return folder.read('out.csv')
  }
  expect(await pricesOf('a.csv')).toBe('stock,open,close,low,high\nA,9,20.5,9,100\n')
  expect(await pricesOf('none.csv')).toBe('stock,open,close,low,high\n')
})

const professor = (pid: number, college: string) =>
  `<professor><pid>${pid}</pid><pfirstname>A</pfirstname><plastname>B</plastname><college>${college}</college></professor>`
const details = (id: string) => `<id>${id}</id><name>N&amp;${id}</name><location>L</location>`

test.each([
  ['one element', professor(1, '<id>007</id>'), `<college>${details('007')}</college>`],
  [
    'many under a root',
    `<staff>${professor(1, '<id>007</id>')}${professor(2, '<id>7</id>')}</staff>`,
    `<all><college>${details('007')}</college><college>${details('8')}</college></all>`,
  ],
  [
    'many with no root',
    `${professor(2, '<id>7</id>')}\n${professor(1, '<id>007</id>')}`,
    `<college>${details('8')}</college><college>${details('007')}</college>`,
  ],
])('professors reads %s', async (_, staff, colleges) => {
  const folder = new Folder({ 'p.xml': staff, 'c.xml': colleges })
  await replay(professors, {
    in: { professors: folder.at('p.xml'), colleges: folder.at('c.xml') },
    out: { consolidated: folder.at('out.xml') },
  })
  expect(folder.read('out.xml').replace(/\n */g, '')).toBe(
    `<?xml version="1.0" encoding="UTF-8"?><professors>${professor(1, details('007'))}</professors>`,
  )
})

test('professors leaves out the sample whose college is unknown, and can run live', async () => {
  const inputs = `--in professors=${SAMPLES}/professor.xml --in colleges=${SAMPLES}/college.xml`
  const output = await new Folder().output(`replay professors ${inputs} --out consolidated=-`)
  expect(output.match(/(?<=<pid>)\d+/g)).toEqual(['102', '105', '101', '103'])
  const plan = await loadPlan({ topology: professors, params: {} })
  expect(() => checkPlan(plan, 'live')).not.toThrow()
})
