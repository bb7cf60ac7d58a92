import { existsSync, mkdirSync, readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { agg, replay, topology } from 'tidemark'
import { beforeAll, describe, expect, test } from 'vitest'
import { Folder, jsonLinesOf } from '../batch/support.js'
import { fileWith, newFolder } from '../formats/files/support.js'
import { lines, resultOf } from '../values/support.js'
import { duck, run } from './support.js'

const folder = newFolder()
const at = (name: string) => join(folder, name)
const DAY = 'day=2024-03-01'

async function rowsOf(inputs: Record<string, string | string[]>, steps: (t: any) => any) {
  const out = join(newFolder(), 'out.jsonl')
  await replay(
    topology('case', (t) => steps(t).to('out')),
    { in: inputs, out: { out } },
  )
  return jsonLinesOf(readFileSync(out, 'utf8'))
}
const byDay = (rows: any) => rows.groupBy('day').aggregate('days', { n: agg.count() })
const merged = (t: any) => byDay(t.source('a').merge(t.source('b')))
const joined = (t: any) => t.source('a').join('j', t.source('b'), { on: 'k', as: 'b' })

beforeAll(async () => {
  mkdirSync(at(`lake/${DAY}`), { recursive: true })
  await duck(`COPY (SELECT 1 id, DATE '2024-03-01' AS day) TO '${at(`lake/${DAY}/own.parquet`)}';
    COPY (SELECT 2 id) TO '${at(`lake/${DAY}/plain.parquet`)}';
    COPY (SELECT 3 id, '2024-03-01' AS day) TO '${at('text.parquet')}';
    COPY (SELECT TIMESTAMP '2024-03-01 13:30:00' k) TO '${at('time.parquet')}';
    COPY (SELECT unnest([9007199254741000, 9007199254741001]) k) TO '${at('ids.parquet')}'`)
  await run(at(`lake/${DAY}/own.parquet`), at('day.xlsx'))
})

describe('a date that has passed through a function', () => {
  const own = at(`lake/${DAY}/own.parquet`)
  const lookUps = {
    stream: (rows: any, t: any) => rows.leftJoin('j', t.source('b'), { on: 'day', as: 'b' }),
    table: (rows: any, t: any) => rows.leftJoin('j', t.table('b', { key: 'day' }), { on: 'day', as: 'b' }),
    tables: (rows: any, t: any) =>
      rows.toTable('kept', { key: 'id' }).leftJoin('j', t.table('b', { key: 'day' }), { on: 'day', as: 'b' }),
  }
  beforeAll(() => duck(`COPY (SELECT TIMESTAMP '2024-03-01' AS day) TO '${at('midnight.parquet')}'`))

  describe.each(Object.entries(lookUps))('in a join of the kind %s', (_, lookUp) => {
    const matches = async (b: string, change = (day: number): unknown => day) => {
      const mapped = (t: any) => t.source('a').map((row: any) => ({ ...row, day: change(row.day) }))
      return (await rowsOf({ a: own, b }, (t) => lookUp(mapped(t), t))).filter((row) => row.b !== null).length
    }

    test('is refused beside text, and matches once the function spells it', async () => {
      for (const b of [fileWith('b.csv', 'day,n\n2024-03-01,1\n'), fileWith('b.jsonl', lines({ day: '2024-03-01' }))]) {
        await expect(matches(b)).rejects.toThrow(/day: is (a number|text), which never equals the other side's day/)
        expect(await matches(b, (day) => new Date(day * 86_400_000).toISOString().slice(0, 10))).toBe(1)
      }
    })

    test('is refused beside another unit, and matches once the function converts it', async () => {
      await expect(matches(at('midnight.parquet'))).rejects.toThrow(/is a time in (days|micros), which never equals/)
      expect(await matches(at('midnight.parquet'), (day) => day * 86_400e6)).toBe(1)
    })
  })
})

describe('a time that has passed through a function', () => {
  const [micros, millis] = [at('time.parquet'), at('millis.parquet')]
  beforeAll(() => duck(`COPY (SELECT TIMESTAMP_MS '2024-03-01 13:30:00' k) TO '${millis}'`))
  const renamed = (t: any, source: string, factor = 1) => t.source(source).map((row: any) => ({ day: row.k * factor }))

  test('is refused by a merge of two units, unless the function converts it or nothing reads it', async () => {
    const inputs = { a: micros, b: millis }
    const both = (t: any, factor?: number) => renamed(t, 'a').merge(renamed(t, 'b', factor))
    await expect(rowsOf(inputs, both)).rejects.toThrow('day is a count of micros in one input, and a count of millis')
    expect(await rowsOf(inputs, (t) => byDay(both(t, 1000)))).toMatchObject([{ n: 2 }])
    expect(await rowsOf(inputs, (t) => both(t).groupBy().aggregate('all', { n: agg.count() }))).toEqual([{ n: 2 }])
  })

  test('is refused by a merge whose inputs are read on two threads', async () => {
    const job = new Folder({
      'job.ts': `import { topology } from 'tidemark'
        export default topology('job', (t) => {
          const [a, b] = ['a', 'b'].map((name) => t.source(name).map((row) => ({ ...row, name })))
          a.merge(b).to('out')
        })`,
    })
    expect(
      await job.run(`replay job.ts --threads 2 --in a=${micros} --in b=${millis} --out out=out.csv`),
    ).toMatchObject({
      status: 2,
      stderr: expect.stringContaining('k is a count of micros in one input'),
    })
    expect(existsSync(job.at('out.csv'))).toBe(false)
  })

  test('is refused by a merge with text', async () => {
    const inputs = { a: at(`lake/${DAY}/own.parquet`), b: fileWith('b.csv', 'day\n2024-03-01\n') }
    const tagged = (t: any, name: string) => t.source(name).map((row: any) => ({ ...row, name }))
    await expect(rowsOf(inputs, (t) => byDay(tagged(t, 'a').merge(tagged(t, 'b'))))).rejects.toThrow(
      'day is a count of days in one input, and text in another',
    )
  })

  test('is refused by a join of two units under a new name', async () => {
    const joining = (factor: number) => (t: any) =>
      renamed(t, 'a').join('j', renamed(t, 'b', factor), { on: 'day', as: 'b' })
    await expect(rowsOf({ a: micros, b: millis }, joining(1))).rejects.toThrow(
      /is a time in (millis|micros), which never/,
    )
    expect(await rowsOf({ a: micros, b: millis }, joining(1000))).toHaveLength(1)
  })

  test('is not taken by convert for milliseconds of 1970', async () => {
    const converted = (factor: number) => (t: any) =>
      t
        .source('a')
        .map((row: any) => ({ day: row.day * factor }))
        .convert({ day: 'timestamp' })
    const inputs = { a: at(`lake/${DAY}/own.parquet`) }
    await expect(rowsOf(inputs, converted(1))).rejects.toThrow('is in days, to judge by its type before the function')
    expect(await rowsOf(inputs, converted(86_400_000))).toEqual([{ day: '2024-03-01T00:00:00.000Z' }])
  })
})

test('a join of times that are text is refused in two spellings, and takes other offsets beside one', async () => {
  const inputs = (a: string[], b: string[]) => ({
    a: fileWith('a.csv', `k,n\n${a.map((k) => `${k},1\n`).join('')}`),
    b: fileWith('b.jsonl', lines(...b.map((k) => ({ k })))),
  })
  await expect(rowsOf(inputs(['2024-03-01 10:00:00+00:00'], ['2024-03-01 10:00:00+00']), joined)).rejects.toThrow(
    /is text such as .*\+00(:00)?, which never equals the other side's k, which is text such as/,
  )
  const times = ['2024-03-01T10:00:00Z', '2024-03-01T10:00:00+02:00']
  expect(await rowsOf(inputs(times, times), joined)).toHaveLength(2)
})

describe('a date that is a count in one file and text in another', () => {
  const [own, plain] = ['own', 'plain'].map((name) => at(`lake/${DAY}/${name}.parquet`))
  const ONE_DAY = [{ day: '2024-03-01', n: 2 }]

  test.each([plain, at('day.xlsx')])('is one value, in one input and in a merge', async (other) => {
    expect(await rowsOf({ a: [own, other] }, (t) => byDay(t.source('a')))).toEqual(ONE_DAY)
    expect(await rowsOf({ a: own, b: other }, merged)).toEqual(ONE_DAY)
  })

  test('is one partition', async () => {
    const out = newFolder()
    await run(at('lake'), `${out}/day={day}/part.parquet`)
    expect(readdirSync(out)).toEqual([DAY])
  })

  test('is refused where nothing says that the text is a date', async () => {
    await expect(rowsOf({ a: [own, at('text.parquet')] }, (t) => t.source('a'))).rejects.toThrow(
      /day is date in .*own.parquet, and text in .*text.parquet. Give the source a schema/,
    )
    await expect(rowsOf({ a: own, b: at('text.parquet') }, merged)).rejects.toThrow(/day is a date in one input/)
    await expect(rowsOf({ a: own, b: fileWith('b.jsonl', lines({ day: '2024-03-01' })) }, merged)).rejects.toThrow(
      /Source "b" has no schema.*day is a date/,
    )
  })

  test('is not converted to the digits of its count', async () => {
    await expect(rowsOf({ a: own }, (t) => t.source('a').convert({ day: 'string' }))).rejects.toThrow(/day is a date/)
    expect(await rowsOf({ a: own }, (t) => t.source('a').convert({ day: 'long' }).convert({ day: 'string' }))).toEqual([
      { id: 1, day: '19783' },
    ])
  })
})

test("a sheet's time matches the same time in text, and another spelling is refused", async () => {
  await run(at('time.parquet'), at('time.xlsx'))
  const meeting = (k: string) => rowsOf({ a: at('time.xlsx'), b: fileWith('b.jsonl', lines({ k })) }, joined)
  expect(await meeting('2024-03-01T13:30:00')).toHaveLength(1)
  await expect(meeting('2024-03-01 13:30:00')).rejects.toThrow(/text in another spelling/)
})

test('an id of 16 digits is text in a sheet, also if it ends in zeros', async () => {
  await run(at('ids.parquet'), at('ids.xlsx'))
  expect(await rowsOf({ a: at('ids.xlsx') }, (t) => t.source('a'))).toEqual([
    { k: '9007199254741000' },
    { k: '9007199254741001' },
  ])
})

test('a side of a join that has both numbers and text is refused where it is grouped', async () => {
  const totals = (t: any) => t.source('b').groupBy('k').aggregate('g', { n: agg.count() })
  const ids = Array.from({ length: 400 }, (_, id) => id + 10)
  await expect(
    resultOf((t) => t.source('a').join('j', totals(t), { on: 'k', as: 'b', final: true }).to('out'), {
      'a.csv': `k\n${ids.join('\n')}\n`,
      'b.jsonl': lines(...ids.map((id) => ({ k: id % 10 === 0 ? id : String(id) }))),
    }),
  ).rejects.toThrow(/Step "g" .* has been a number in other rows/)
})

test('a join refuses text against a side that has had numbers, though its last keys are text', async () => {
  const ids = Array.from({ length: 400 }, (_, id) => id + 10)
  await expect(
    resultOf((t) => t.source('a').join('j', t.source('b'), { on: 'k', as: 'b' }).to('out'), {
      'a.csv': `k\n${ids.join('\n')}\n`,
      'b.jsonl': lines(...ids.map((id) => ({ k: id % 10 === 0 ? id : String(id) }))),
    }),
  ).rejects.toThrow(/Step "j" .* never equals the other side's k/)
})
