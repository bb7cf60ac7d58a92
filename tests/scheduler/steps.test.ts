import { existsSync, readFileSync, realpathSync } from 'node:fs'
import { join } from 'node:path'
import { param, workflow } from 'tidemark'
import { describe, expect, onTestFinished, test } from 'vitest'
import { eventually, folderWith, isAlive, ManualClock, runHere } from './support.js'

describe('a program', () => {
  const one = (options: any, setting = {}) =>
    runHere(
      workflow('w', {}, (w) => w.program('p', options)),
      setting,
    )

  test('gets its arguments as they are, with its variables and folder', async () => {
    const cwd = realpathSync(folderWith())
    const words = ['a b', '$(touch made)', '; touch made', '*', '"', '']
    const script = 'printf "%s|" "$@" "$GREETING" "$PWD"'
    const { steps } = await one({
      command: ['sh', '-c', script, 'sh', ...words],
      env: { GREETING: 'héllo' },
      cwd,
      captureOutput: true,
    })
    expect(steps.p.output).toEqual({ stdout: `${[...words, 'héllo', cwd].join('|')}|` })
    expect(existsSync(join(cwd, 'made'))).toBe(false)
  })

  test('that fails gives its status and the end of its standard error, and its log is bounded', async () => {
    const { error, steps } = await one({ command: ['sh', '-c', 'seq 100000 >&2; echo the disk is full >&2; exit 3'] })
    expect(error).toMatch(/^Step p failed: sh exited with status 3: [\d\n]+100000\nthe disk is full$/)
    expect(error!.length).toBeLessThan(2100)
    expect(steps.p.log).toHaveLength(256 * 1024)
  })

  test.each([
    [{ command: ['./no-such-program'] }, 'could not be started'],
    [{ command: 'ls -l' }, 'must be a list of strings'],
    [{ command: ['sh', '-c', 'kill -s KILL $$'] }, 'was killed by SIGKILL'],
    [{ command: ['seq', '100000'], captureOutput: true }, 'more than the 256 KiB'],
  ])('%j fails', async (options, message) => expect((await one(options)).error).toContain(message))

  test('that ignores SIGTERM is killed on cancelling, with what it started', async () => {
    const [cwd, clock, stop] = [folderWith(), new ManualClock(), new AbortController()]
    const command = ['sh', '-c', 'trap "" TERM; sleep 600 & echo $! > next; mv next pid; wait']
    const running = one({ command, cwd }, { clock, signal: stop.signal })
    const pid = await eventually(() => Number(readFileSync(join(cwd, 'pid'), 'utf8')))
    stop.abort()
    expect(isAlive(pid)).toBe(true)
    for (const sleeper of clock.sleepers) if (sleeper.at === 5000) sleeper.wake()
    expect((await running).status).toBe('cancelled')
    await eventually(() => expect(isAlive(pid)).toBe(false))
  })

  test('that leaves a daemon holding its pipes still ends', async () => {
    const { status, steps } = await one({ command: ['sh', '-c', 'sleep 600 & echo $!'] })
    onTestFinished(() => void process.kill(Number.parseInt(steps.p.log, 10)))
    expect(status).toBe('succeeded')
  })
})

describe('a query in blocks', () => {
  const query = 'with recursive n(i) as (select 1 union all select i + 1 from n where i < $1) select i from n'
  const blocks = (options: any, setting = {}) => {
    const connection = `sqlite:${join(folderWith({ 'empty.db': '' }), 'empty.db')}`
    const flow = workflow('w', { params: { rows: param.integer({ default: 2505 }) } }, (w) => {
      const rows = w.sql('rows', { connection, query, values: (run: any) => [run.params.rows], ...options })
      w.call('next', { after: rows, run: (step) => step.output(rows) })
    })
    return runHere(flow, setting)
  }

  test('gives every row once, in blocks of 100 between the hooks', async () => {
    const events: unknown[] = []
    const seen: number[] = []
    const { status } = await blocks({
      beforeBlocks: () => events.push('before'),
      onBlock: (rows: any[]) => events.push(rows.length) && seen.push(...rows.map(({ i }) => Number(i))),
      afterBlocks: (totals: unknown) => events.push(totals),
    })
    expect(status).toBe('succeeded')
    expect(events).toEqual([
      'before',
      ...Array(25).fill(100),
      5,
      { rows: 2505, blocks: 26, failedRows: 0, failedBlocks: 0 },
    ])
    expect(seen).toEqual(Array.from({ length: 2505 }, (_, index) => index + 1))
  })

  test('works on as many at once as it is told', async () => {
    let [now, most] = [0, 0]
    const onBlock = async () => {
      most = Math.max(most, ++now)
      await new Promise((done) => setTimeout(done, 1))
      now--
    }
    await blocks({ parallel: 4, onBlock, afterBlocks: () => expect(now).toBe(0) }).then(({ error }) =>
      expect(error).toBeNull(),
    )
    expect(most).toBe(4)
  })

  test('records the failed blocks that it allows, and the run is no clean success', async () => {
    const handed: number[] = []
    const result = await blocks({
      maxFailedBlocks: 3,
      onBlock: ([{ i }]: any[]) => (Number(i) % 1000 === 201 ? Promise.reject(new Error(`bad ${i}`)) : undefined),
      onBlockError: (_: unknown, rows: unknown[]) => handed.push(rows.length),
    })
    expect(result).toMatchObject({
      status: 'partial',
      error: 'Step rows partly failed: 3 of 26 blocks failed, the first with: bad 201',
      steps: { next: { output: { rows: 2505, failedRows: 300 } } },
      failedBlocks: [201, 1201, 2201].map((firstRow) => ({
        step: 'rows',
        firstRow,
        rows: 100,
        error: `bad ${firstRow}`,
      })),
    })
    expect(handed).toEqual([100, 100, 100])
  })

  test('can write to the SQLite file that it reads', async () => {
    const connection = `sqlite:${join(folderWith(), 'shop.db')}`
    const flow = workflow('w', {}, (w) => {
      const made = w.call('make', { run: (step) => step.query(connection, `create table t as ${query}`, [2505]) })
      const copied = w.sql<{ i: number }>('copy', {
        after: made,
        connection,
        query: 'select i from t',
        parallel: 3,
        onBlock: ([{ i }], step) => step.query(connection, 'insert into t values ($1)', [-i]),
      })
      w.call('count', {
        after: copied,
        run: (step) => step.query(connection, 'select count(*) as n from t where i < 0'),
      })
    })
    expect((await runHere(flow)).steps.count.output).toEqual([{ n: 26 }])
  })

  test('stops an endless query at its timeout, though no block ever waits', async () => {
    const { error } = await blocks({ onBlock() {}, timeout: 100 }, { params: { rows: '1e15' } })
    expect(error).toContain('longer than its timeout')
  })

  test('a wrong query fails the step, and the last hook does not run', async () => {
    let after = false
    const { error } = await blocks({
      query: 'select * from nowhere where $1',
      onBlock() {},
      afterBlocks: () => (after = true),
    })
    expect([error, after]).toEqual([expect.stringContaining('nowhere'), false])
  })
})
