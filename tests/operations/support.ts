import { fileURLToPath } from 'node:url'
import type { Topology } from 'tidemark'
import { startTidemark } from '../../dev/workers.js'
import { loadPlan } from '../../services/program.js'
import { deployedJob } from '../../services/stream/job/deployed-job.js'
import { verify } from '../../services/verify/verify.js'
import { setUpJob, until } from '../stream/support.js'
import type { useKafka } from '../support/kafka-layer.js'
import sales, { type Sale } from './sales.js'

export const SALES = fileURLToPath(new URL('sales.ts', import.meta.url))
export const NOON = Date.UTC(2024, 0, 2, 12)
export const at = (second: number) => NOON + second * 1000
export const sale = (second: number, cents = 1, shop = 'a'): Sale => ({ shop, ts: at(second), cents })

type Part = 'sums' | 'counts' | 'totals' | 'copies'

export interface Edit {
  parts?: Part[]
  size?: string
  strict?: boolean
}

export async function tidemark(...args: string[]) {
  const started = startTidemark(args)
  const status = await started.exited
  return { status, stdout: started.stdout, stderr: started.stderr }
}

export async function deployed({ cluster }: ReturnType<typeof useKafka>, appId: string) {
  const { signal } = new AbortController()
  return { cluster, appId, signal, record: await deployedJob(cluster, appId, signal) }
}

/** `verify` on this thread: for each sink, how many rows agree and the kinds of fault, or why it is unchecked. */
export async function audit(kafka: ReturnType<typeof useKafka>, appId: string, topology: Topology, params = {}) {
  const program = { topology, params }
  const job = { ...(await deployed(kafka, appId)), program, plan: await loadPlan(program) }
  const verdicts = await verify({ ...job, messages: {}, memory: 2 ** 25 })
  const summaries = verdicts.map((verdict) => {
    const faults = (['missing', 'extra', 'different'] as const).flatMap((kind) =>
      verdict[kind].count > 0 ? `${verdict[kind].count} ${kind}` : [],
    )
    return [verdict.sink, [verdict.unchecked ?? `${verdict.agreed} agree`, ...faults].join(', ')]
  })
  return Object.fromEntries(summaries) as Record<string, string>
}

/** What the sums must be, worked out with none of the product. */
export function sumsOf(rows: readonly Sale[], untilSecond: number) {
  const sums = new Map<string, number>()
  for (const { shop, ts, cents } of rows.filter(({ ts }) => ts < at(untilSecond))) {
    const key = `${shop} ${Math.floor((ts - NOON) / 10_000) * 10}`
    sums.set(key, (sums.get(key) ?? 0) + cents)
  }
  return [...sums].map(([key, cents]) => `${key} ${cents}`).sort()
}

export async function setUpSales(kafka: ReturnType<typeof useKafka>, partitions = 2, parts: Part[] = ['sums']) {
  const job = await setUpJob<Part | 'sales'>(
    kafka,
    { sales: partitions },
    Object.fromEntries(parts.map((part) => [part, 2])),
  )
  const sent: Sale[] = []
  const paramsOf = ({ parts = ['sums'], size = '10s', strict = false }: Edit) => ({
    parts: parts.join(),
    size,
    strict: String(strict),
  })
  const outputsOf = ({ parts = ['sums'] }: Edit) =>
    Object.fromEntries(parts.map((name) => [name, job.topics[name].name]))
  const pairs = (flag: string, values: object) => Object.entries(values).flatMap((pair) => [flag, pair.join('=')])
  const which = ['--brokers', kafka.brokers, '--app-id', job.appId]
  const flagsOf = (edit: Edit = {}) => [
    ...[SALES, ...which, ...pairs('--in', job.options.inputs)],
    ...[...pairs('--out', outputsOf(edit)), ...pairs('--param', paramsOf(edit))],
  ]
  const lines = async (part: Part, field: string) =>
    (await job.rows(part)).map((row) => `${row.shop} ${(row.windowStart - NOON) / 1000} ${row[field]}`).sort()

  return {
    ...job,
    sent,
    which,
    flagsOf,
    paramsOf,
    outputsOf,
    audit: (edit: Edit = {}) => audit(kafka, job.appId, sales, paramsOf(edit)),
    sums: () => lines('sums', 'cents'),
    counts: () => lines('counts', 'n'),
    run: (edit: Edit = {}, more: object = {}) =>
      job.start(sales, { params: paramsOf(edit), outputs: outputsOf(edit), ...more }),

    /** A sale of each of three shops in each partition, for each second of the range. */
    async trade(from: number, to: number) {
      for (let partition = 0; partition < partitions; partition++) {
        const seconds = Array.from({ length: to - from }, (_, index) => from + index)
        const rows = seconds.flatMap((second) => ['a', 'b', 'c'].map((shop) => sale(second, second + partition, shop)))
        sent.push(...rows)
        await job.send('sales', partition, ...rows)
      }
    },

    async untilSums(second: number) {
      await until(() => lines('sums', 'cents')).toEqual(sumsOf(sent, second))
    },
  }
}
