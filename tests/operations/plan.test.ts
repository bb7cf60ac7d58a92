import { agg, hopping, session, topology, tumbling } from 'tidemark'
import { describe, expect, it, onTestFinished, vi } from 'vitest'
import { planMermaid, viewOf } from '../../services/cli/terminal/print-plan.js'
import { planOf } from '../../services/engine/builder/topology.js'
import { gapOf, omissionOf } from '../../services/engine/plan/missed-input.js'
import { Admin } from '../../services/kafka/index.js'
import type { JobRecord } from '../../services/stream/job/job-record.js'
import { planUpgrade } from '../../services/stream/job/upgrade.js'
import { jobSettingsOf } from '../../services/stream/options.js'
import { tidemark } from './support.js'

type Build = (t: any) => void

const timed = { time: 'ts', grace: '1s' }
const n = { n: agg.count() }
const planFor = (build: Build) => planOf(topology('job', build), {})
const settingsOf = (build: Build) => jobSettingsOf(planFor(build), { kafka: { brokers: [] } })
const count = (stream: any, name = 'n') => stream.groupBy('k').window(tumbling('1m')).aggregate(name, n)

/** Deploys the topologies one after another, and tells what the last would do. Topics are named as their sources. */
async function upgrade(builds: Build[], { workers = 0, ...consent }: any = {}) {
  vi.spyOn(Admin.prototype, 'listOffsets').mockResolvedValue([0])
  vi.spyOn(Admin.prototype, 'describeGroup').mockResolvedValue({ members: Array(workers) } as any)
  onTestFinished(() => void vi.restoreAllMocks())
  const cluster: any = {}
  const topic = (name: string) => ({ name, id: name, partitions: 1 })
  const described = (names: object) => Object.fromEntries(Object.keys(names).map((name) => [name, topic(name)]))
  const history: JobRecord[] = []
  for (const [index, build] of builds.entries()) {
    const settings = { ...settingsOf(build), ...(index === builds.length - 1 && consent) }
    const ends = { sources: described(settings.inputs), sinks: described(settings.outputs) }
    const topics = { ...ends, changelog: topic('changelog'), shuffle: topic('shuffle') }
    const { record, changes, refusals } = await planUpgrade(
      cluster,
      planFor(build),
      settings,
      topics,
      history,
      AbortSignal.abort(),
    )
    if (index < builds.length - 1) history.push(record)
    else
      return {
        record,
        refusals: refusals.join(' '),
        fates: Object.fromEntries(changes.map(({ id, fate }) => [id, fate])),
      }
  }
  throw new Error('No topology')
}

describe('what an edit does to a job', () => {
  const plain: Build = (t) => count(t.source('a', timed)).to('out')

  it('keeps the generation through edits of stateless steps and of the grace', async () => {
    const edited: Build = (t) =>
      count(t.source('a', { ...timed, grace: '1h' }).filter(Boolean))
        .map(Object)
        .to('out')
    expect(await upgrade([plain, edited])).toMatchObject({
      refusals: '',
      record: { generation: 1 },
      fates: { n: 'kept' },
    })
  })

  it.each<[string, Build, string]>([
    [
      'a step is put before it',
      (t) => count(t.source('a', timed).groupBy('id').dedupe('once')).to('out'),
      'its input was "source:a" and is "once"',
    ],
    [
      'a source is merged in',
      (t) => count(t.source('a', timed).merge(t.source('b', timed))).to('out'),
      'and is "source:a + source:b"',
    ],
    [
      'its source has another time',
      (t) => count(t.source('a', { ...timed, time: 'at' })).to('out'),
      'its time was "field ts" and is "field at"',
    ],
    ['it is renamed', (t) => count(t.source('a', timed), 'm').to('out'), 'it is no longer in the topology'],
  ])("refuses to lose a step's state when %s, unless it is named", async (_, edited, why) => {
    expect(await upgrade([plain, edited])).toMatchObject({
      fates: { n: 'incompatible' },
      refusals: expect.stringContaining(why),
    })
    expect(await upgrade([plain, edited], { dropState: ['n'] })).toMatchObject({
      fates: { n: 'dropped' },
      refusals: '',
    })
  })

  it('cannot keep a step whose input starts anew', async () => {
    const chain =
      (size: `${number}s`): Build =>
      (t) =>
        count(t.source('a', timed).groupBy('k').window(tumbling(size)).aggregate('first', n)).to('out')
    const { fates, refusals } = await upgrade([chain('1s'), chain('2s')], { dropState: ['first'] })
    expect(fates).toMatchObject({ first: 'dropped', n: 'incompatible' })
    expect(refusals).toContain('its input "first" starts anew')
  })

  it('keeps the rank of sources that come and go, and refuses an order that would break ties otherwise', async () => {
    const more: Build = (t) => {
      t.source('b').to('copy')
      plain(t)
    }
    expect((await upgrade([plain, more])).record.sources).toMatchObject({
      a: { index: 0, since: 1 },
      b: { index: 1, since: 2 },
    })
    expect((await upgrade([more, plain])).refusals).toContain('add --drop-state source:b')
    expect((await upgrade([more, plain], { dropState: ['source:b'] })).record.sources).toMatchObject({
      a: { index: 1 },
    })
    const merged =
      (first: string, second: string): Build =>
      (t) =>
        count(t.source(first, timed).merge(t.source(second, timed))).to('out')
    expect((await upgrade([merged('a', 'b'), merged('b', 'a')])).refusals).toContain(
      "Declare them in the job's order: a, b.",
    )
  })

  it('refuses a new join with a table that the job has already read', async () => {
    const joined =
      (...names: string[]): Build =>
      (t) => {
        const [rows, table] = [t.source('a', timed), t.table('rates', { key: 'k' })]
        for (const name of names) rows.leftJoin(name, table, { on: 'k', as: 'rate' }).to(name)
      }
    expect((await upgrade([joined('x'), joined('x', 'y')])).refusals).toContain(
      'Step "y" would start with none of the rows',
    )
  })

  it('lets an earlier plan back when the job is stopped, or when it is told to', async () => {
    const twoSinks: Build = (t) => {
      const counts = count(t.source('a', timed))
      counts.to('out')
      counts.to('too')
    }
    const back = [plain, twoSinks, plain]
    expect((await upgrade(back, { workers: 1 })).refusals).toContain('To go back, add --rollback')
    for (const options of [{ workers: 1, rollback: true }, { workers: 0 }])
      expect(await upgrade(back, options)).toMatchObject({
        refusals: '',
        record: { generation: 3, stages: { n: { since: 1 } } },
      })
  })
})

describe('a step that has missed records', () => {
  const lastStage = (build: (stream: any) => any) => {
    const plan = planFor((t) => build(t.source('a', timed)).to('out'))
    return [plan, plan.stages.at(-1)!] as const
  }

  it('leaves out each window that holds a missed time, or a window before it that was left out', () => {
    expect(gapOf(...lastStage(count), 60_000).results).toBe(119_999)
    expect(gapOf(...lastStage(count), 59_999).results).toBe(59_999)
    const hops = (stream: any) => stream.groupBy('k').window(hopping('5m', '1m')).aggregate('hops', n)
    expect(gapOf(...lastStage((stream) => count(hops(stream))), 1).results).toBe(299_999)
  })

  it('leaves out the sessions that a missed record could have begun, and unmatched rows that it could have matched', () => {
    const sessions = omissionOf(
      ...lastStage((stream) => stream.groupBy('k').window(session('10s')).aggregate('s', n)),
      0,
    )!
    expect([10_000, 10_001].map((windowStart) => sessions({ windowStart }, { time: 1e6 } as never))).toEqual([
      true,
      false,
    ])
    const join = (kind: string) =>
      omissionOf(...lastStage((rows) => rows[kind]('j', rows, { on: 'k', as: 'o', within: ['-2s', '1s'] })), 0)
    expect([2000, 2001].map((time) => join('leftJoin')!({}, { time } as never))).toEqual([true, false])
    expect(join('join')).toBeUndefined()
  })
})

describe('tidemark plan', () => {
  it('prints steps, shuffles, state and topics with no cluster', async () => {
    const { stdout } = await tidemark('plan', 'candles', '--in', 'trades=ticks')
    expect(stdout).toMatch(/^ohlcv +aggregate +source:trades +by symbol, tumbling 1m$/m)
    expect(stdout).toMatch(/^ohlcv +mergeable +source:trades +symbol$/m)
    expect(stdout).toMatch(/^ticks +source:trades$[\s\S]*^candles-changelog /m)
    expect(JSON.parse((await tidemark('plan', 'candles', '--format', 'json')).stdout).stages).toEqual([
      { id: 'ohlcv', kind: 'mergeable', from: ['source:trades'], key: ['symbol'] },
    ])
  })

  it("keeps a field's name out of Mermaid's syntax", () => {
    const build: Build = (t) => t.source('a').groupBy('"] --> x[<b>').aggregate('n', n).to('out')
    expect(
      planMermaid(viewOf(planFor(build), settingsOf(build)))
        .split('\n')
        .slice(2),
    ).toEqual([
      '  s1[("n<br/>aggregate<br/>by #34;#93; --#62; x#91;#60;b#62;")]',
      '  s2["sink:out"]',
      '  s0 ==>|shuffle| s1',
      '  s1 --> s2',
    ])
  })
})
