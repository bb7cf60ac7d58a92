/** Cases from the tests of Kafka Streams and Flink. Where a rule differs on purpose, docs/start/coming-from.md says so too. */
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { agg, hopping, session, sliding, tumbling } from 'tidemark'
import { afterAll, expect, it } from 'vitest'
import { drive, timed } from '../engine/support.js'

const cases: any[] = JSON.parse(readFileSync(join(process.env.DATA ?? '', 'peer-cases', 'cases.json'), 'utf8'))
const sorted = (rows: object[]) => rows.map((row) => JSON.stringify(Object.entries(row).sort())).sort()
const expectSame = (rows: object[], expected: object[]) => expect(sorted(rows)).toEqual(sorted(expected))
const END = 1e9
const checked: string[] = []

function peerCase(id: string, title: string, check: (given: any) => Promise<void>) {
  checked.push(id)
  it(`${id}: ${title}`, () => check(cases.find((each) => each.id === id)))
}

afterAll(() => expect(checked.sort()).toEqual(cases.map(({ id }) => id).sort()))

/** Sends the inputs in their order of arrival, with a crash after each. */
async function play(inputs: any[], define: (t: any) => void, rightIsTable = false) {
  const { job, out } = await drive(define, { tasks: 1 })
  for (const { side, key, ts, value } of inputs) {
    if (value === null && side === 'right' && rightIsTable) await job.input(side).delete({ key }, { timestamp: ts })
    else await job.input(side).send(value === null ? null : { key, ts, value })
    await job.crash()
  }
  return { job, out }
}

async function joined(inputs: any[], kind: string, grace: number, within?: number[]) {
  const { job, out } = await play(
    inputs,
    (t) => {
      const options = { ...timed, grace }
      const left = t.source('left', options)
      const right = within ? t.source('right', options) : t.table('right', { ...options, key: 'key' })
      left[kind]('j', right, { on: 'key', as: 'right', within }).to('out')
    },
    !within,
  )
  const rows = () =>
    out.messages().map(({ value: { key, value, right }, time }) => ({
      key,
      left: value ?? null,
      right: right?.value ?? null,
      ts: time,
    }))
  return { job, rows, all: () => job.advanceTo(END).then(rows) }
}

async function windowed(inputs: any[], window: unknown, grace: number, value: unknown = (agg as any).collect('value')) {
  const { job, out } = await play(inputs, (t) =>
    t
      .source('in', { ...timed, grace })
      .groupBy('key')
      .window(window)
      .aggregate('a', { value })
      .to('out'),
  )
  await job.advanceTo(END)
  const rows = out
    .rows()
    .map(({ key, windowStart, windowEnd, value }) => ({ key, start: windowStart, end: windowEnd, value }))
  return {
    rows,
    late: job
      .input('in')
      .late()
      .map(({ row }) => `${row?.key}@${row?.ts}`),
  }
}

/** A tombstone deletes the rows that were written before it, whatever their times, and no others. */
const BY_OFFSET = { C: 'd', E: null }

const withRight = (rows: any[], changes: Record<string, unknown>) =>
  rows.map((row) => (row.left in changes ? { ...row, right: changes[row.left] } : row))

peerCase('kafka-join-inner', 'the same', async ({ inputs, params, expected }) => {
  expectSame(await (await joined(inputs, 'join', params.graceMs, [params.lowerMs, params.upperMs])).all(), expected)
})

peerCase(
  'kafka-join-outer-grace',
  'the same rows, once both sides have passed them',
  async ({ inputs, params, expected, alsoAtEndOfInput }) => {
    const { job, rows, all } = await joined(inputs, 'outerJoin', params.graceMs, [params.lowerMs, params.upperMs])
    // Kafka's one clock is at 112. The left side is at 101 here, and could still bring a match.
    expect(rows()).toEqual([])
    await job.advanceTo(112)
    expectSame(rows(), expected)
    expectSame(await all(), [...expected, ...alsoAtEndOfInput])
  },
)

peerCase('kafka-table-left', 'a row is joined as of its time, not of its arrival', async ({ inputs, expected }) => {
  expectSame(
    await (await joined(inputs, 'leftJoin', 1000)).all(),
    withRight(expected, { A: 'f', D: 'b', F: 'a', ...BY_OFFSET }),
  )
})

peerCase(
  'kafka-versioned-table-left',
  'a version that arrives later, within the grace, counts',
  async ({ inputs, expected }) => {
    expectSame(await (await joined(inputs, 'leftJoin', 1000)).all(), withRight(expected, { A: 'f', ...BY_OFFSET }))
  },
)

const BEFORE_1970 = { key: 'A', start: -5, end: 5, value: [1] }

peerCase(
  'kafka-hopping-grace',
  'the same, and a window may start before 1970',
  async ({ inputs, params, expected }) => {
    const { rows, late } = await windowed(inputs, hopping(params.sizeMs, params.advanceMs), params.graceMs)
    expectSame(rows, [...expected, BEFORE_1970])
    expect(late).toEqual([])
  },
)

peerCase(
  'kafka-hopping-no-grace',
  'a record that is late for one window is in none',
  async ({ inputs, params, expected }) => {
    const { rows, late } = await windowed(inputs, hopping(params.sizeMs, params.advanceMs), params.graceMs)
    const withoutLate = expected.map((row: any) => ({
      ...row,
      value: row.value.filter((value: number) => value !== 4),
    }))
    expectSame(rows, [...withoutLate, BEFORE_1970])
    expect(late).toEqual(['B@6'])
  },
)

peerCase('kafka-sliding-no-grace', 'only the windows that end at a record', async ({ inputs, params, expected }) => {
  // Kafka's windows include both ends, so they are 1 ms longer.
  const { rows, late } = await windowed(inputs, sliding(params.timeDifferenceMs + 1), params.graceMs)
  const endingAtRecords = expected.filter((row: any) =>
    inputs.some(({ key, ts }: any) => key === row.key && ts === row.end),
  )
  const before1970 = [
    { key: 'A', start: -10, end: 0, value: [1] },
    { key: 'A', start: -5, end: 5, value: [1, 2] },
  ]
  expectSame(
    rows.map((row) => ({ ...row, end: row.end - 1 })),
    [...endingAtRecords, ...before1970],
  )
  expect([endingAtRecords.length, late]).toEqual([4, ['B@6', 'B@11']])
})

peerCase('flink-interval-exclusive', 'the same, with bounds moved in by 1 ms', async ({ inputs, params, expected }) => {
  const rows = await (await joined(inputs, 'join', 0, [params.lowerMs + 1, params.upperMs - 1])).all()
  expectSame(
    rows.map(({ key, left, right }) => ({ key, left, right })),
    expected,
  )
})

peerCase('flink-tumbling', 'the same', async ({ inputs, params, expected }) => {
  expectSame((await windowed(inputs, tumbling(params.sizeMs), 4000, (agg as any).sum('value'))).rows, expected)
})

peerCase('flink-session', 'the same', async ({ inputs, params, expected }) => {
  expectSame((await windowed(inputs, session(params.gapMs), 4000, (agg as any).sum('value'))).rows, expected)
})
