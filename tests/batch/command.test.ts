import { once } from 'node:events'
import { mkdirSync, readdirSync, symlinkSync } from 'node:fs'
import { gzipSync } from 'node:zlib'
import { expect, test, vi } from 'vitest'
import { trades, writeCsv } from '../../dev/market-data.js'
import { Folder, jsonLinesOf } from './support.js'

const HEADER = 'symbol,ts,price,size\n'
const TRADES = `${HEADER}A,2024-01-02T00:00:01Z,1.5,10\nA,2024-01-02T00:00:00Z,2,5\n`
const CANDLES =
  'symbol,windowStart,windowEnd,open,high,low,close,volume\nA,2024-01-02T00:00:00.000Z,2024-01-02T00:01:00.000Z,2,2,1.5,1.5,15\n'

const COPY = `import { param, topology } from 'tidemark'
export default topology('copy', (t) => {
  const bad = t.param('bad', param.string({ default: '' }))
  const seen = t.counter('seen')
  t.source('rows').map((row) => {
    if (row.size === bad) throw new Error('no such size')
    if (row.size === 'exit') process.exit(3)
    seen.add()
    return row
  }).to('copies')
})`

test('it writes results to standard output, and a summary and metrics beside them', async () => {
  const folder = new Folder()
  const flags = '--in-format csv --out-format csv --metrics-file run.prom'
  const { status, stdout, stderr } = await folder.run(`replay candles --in trades=- --out candles=- ${flags}`, TRADES)
  expect([status, stdout]).toEqual([0, CANDLES])
  expect(stderr).toMatch(/^Replayed candles in [\d.]+ s, [\d,]+ rows a second\.\n/)
  expect(stderr).toContain('trades: 2 rows read, 0 rejected, from 2024-01-02T00:00:00.000Z to 2024-01-02T00:00:01.000Z')
  expect(stderr).toContain('candles: 1 row written')
  expect(folder.read('run.prom')).toMatch(/tidemark_replay_read_records\{.*\} 2\n/)
})

test('an unreadable row names its file, line and column, and leaves the earlier output', async () => {
  const folder = new Folder({ 'in.csv': `${TRADES}A,2024-01-02T00:00:02Z,abc,1\n`, 'out.csv': 'earlier' })
  expect(await folder.run('replay candles --in trades=in.csv --out candles=out.csv')).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(/^tidemark: in\.csv, line 4, column price: "abc" is not a number.*\n$/),
  })
  expect(folder.read('out.csv')).toBe('earlier')
  expect(readdirSync(folder.path).sort()).toEqual(['in.csv', 'out.csv'])
})

test('threads report the first bad row, and keep all of them in order', async () => {
  const folder = new Folder({ 'copy.ts': COPY })
  const rows = [...trades(20_000, 10)]
  writeCsv(folder.at('in.csv'), rows)
  const lines = rows.flatMap(({ size }, index) => (size === 7 ? [index + 2] : []))
  const line = 'replay copy.ts --in rows=in.csv --out copies=out.jsonl --param bad=7 --threads 2'
  expect(await folder.run(line)).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(
      new RegExp(`^tidemark: in.csv, line ${lines[0]}: map#\\d failed: no such size .at copy.ts:6:33.\n$`),
    ),
  })

  const { status, stderr } = await folder.run(`${line} --rejects bad.jsonl`)
  expect(status).toBe(0)
  expect(stderr).toContain(`20,000 rows read, ${lines.length} rejected (see bad.jsonl)`)
  expect(stderr).toContain(`seen: counted ${20_000 - lines.length}`)
  expect(jsonLinesOf(folder.read('bad.jsonl')).map(({ file, line, raw }) => [file, line, raw])).toEqual(
    lines.map((number) => ['in.csv', number, String(Object.values(rows[number - 2]))]),
  )
  expect(jsonLinesOf(folder.read('out.jsonl')).map(({ ts }) => Number(ts))).toEqual(
    rows.filter(({ size }) => size !== 7).map(({ ts }) => ts),
  )
})

test('a thread that dies fails the run', async () => {
  const folder = new Folder({ 'copy.ts': COPY, 'in.csv': 'size\nexit\n' })
  expect(await folder.run('replay copy.ts --in rows=in.csv --out copies=out.csv --threads 2')).toMatchObject({
    status: 1,
    stderr: 'tidemark: A thread of the replay stopped: it exited with status 3.\n',
  })
  expect(readdirSync(folder.path).sort()).toEqual(['copy.ts', 'in.csv'])
})

test('it reads folders, patterns and gzip, splits an output, and replaces a folder only when told to', async () => {
  const folder = new Folder({
    'in/1.csv.gz': gzipSync(TRADES),
    'more/x.csv': `${HEADER}B,2024-01-02T00:00:01Z,3,1\n`,
    'out/old.csv': 'earlier',
  })
  const line = 'replay candles --in trades=in --in trades=more/*.csv --out candles=out/{symbol}.csv'
  expect(await folder.run(line)).toMatchObject({ status: 2, stderr: expect.stringContaining('--replace') })
  await folder.output(`${line} --replace`)
  expect(readdirSync(folder.at('out')).sort()).toEqual(['A.csv', 'B.csv', 'old.csv'])
  expect(folder.read('out/A.csv')).toBe(CANDLES)
})

test('wrong usage exits 2 with one line that says what to do', async () => {
  const folder = new Folder({ 'in.csv': TRADES })
  symlinkSync('in.csv', folder.at('link.csv'))
  const cases = [
    ['nope', 'There is no topology "nope"'],
    ['candles --in trades=in.csv --out candles=link.csv', 'link.csv is both an input and an output'],
    ['candles --in trades=in.csv --out candles=a.csv --out candles=b.csv', 'is bound twice'],
  ]
  for (const [line, message] of cases) {
    const { status, stderr } = await folder.run(`replay ${line}`)
    expect([status, stderr.split('\n').length], line).toEqual([2, 2])
    expect(stderr).toContain(message)
  }
  expect(folder.read('in.csv')).toBe(TRADES)
})

test('Ctrl-C exits 130 and leaves nothing behind, even while it waits on a pipe', async () => {
  const folder = new Folder()
  mkdirSync(folder.at('temp'))
  const line = 'replay candles --in trades=- --in-format csv --out candles=new/out.csv'
  const { child, ended } = folder.start(line, { TMPDIR: folder.at('temp') })
  child.stdin.write(TRADES)
  await vi.waitFor(() => expect(readdirSync(folder.at('new'))).toHaveLength(1), 60_000)
  child.kill('SIGINT')
  expect(await ended).toMatchObject({ status: 130, stderr: expect.stringContaining('Cancelled') })
  expect(readdirSync(folder.path, { recursive: true })).toEqual(['temp'])
})

test('a reader that closes the pipe ends the run', async () => {
  const folder = new Folder({ 'copy.ts': COPY })
  writeCsv(folder.at('in.csv'), trades(50_000, 10))
  const { child, ended } = folder.start('replay copy.ts --in rows=in.csv --out copies=-')
  await once(child.stdout, 'data')
  child.stdout.destroy()
  expect(await ended).toMatchObject({
    status: 130,
    stderr: 'tidemark: The program that was reading the output has closed it.\n',
  })
})

const LOOPING = `import { writeSync } from 'node:fs'
import { topology } from 'tidemark'
export default topology('job', (t) => {
  const rows = t.source('in').map((row) => { writeSync(2, 'looping'); for (;;); })
  rows.to('old')
  rows.to('new')
})`

test.each([1, 2])('Ctrl-C ends an endless loop on %i threads, and leaves the outputs as they were', async (threads) => {
  const folder = new Folder({ 'job.ts': LOOPING, 'in.csv': 'n\n1\n', 'old.csv': 'earlier' })
  const { child, ended } = folder.start(
    `replay job.ts --in in=in.csv --out old=old.csv --out new=a/b/ --threads ${threads}`,
  )
  await once(child.stderr, 'data')
  // One that comes before the stall is noticed waits for the function, so it is pressed until it works.
  const pressing = setInterval(() => child.kill('SIGINT'), 700)
  const { status, stderr } = await ended.finally(() => clearInterval(pressing))
  expect(stderr).toContain('Cancelled')
  expect(status ?? child.signalCode).toBeOneOf([130, 'SIGINT'])
  expect(readdirSync(folder.path).sort()).toEqual(['in.csv', 'job.ts', 'old.csv'])
  expect(folder.read('old.csv')).toBe('earlier')
})

test('Ctrl-C still ends a replay in its usual way after a function has stalled and returned', async () => {
  const job = `import { topology } from 'tidemark'
    function stall() {
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1000)
      return new Promise(() => setInterval(() => console.log('back'), 500))
    }
    export default topology('job', (t) => {
      t.source('in').call('slow', stall, { as: 'result', timeout: '1m' }).to('out')
    })`
  const folder = new Folder({ 'job.ts': job, 'in.csv': 'n\n1\n' })
  const { child, ended } = folder.start('replay job.ts --in in=in.csv --out out=a/b/')
  await once(child.stdout, 'data')
  child.kill('SIGINT')
  expect(await ended).toMatchObject({ status: 130, stderr: expect.stringContaining('Cancelled. No output') })
  expect(readdirSync(folder.path).sort()).toEqual(['in.csv', 'job.ts'])
})
