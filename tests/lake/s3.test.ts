import { readdirSync, readFileSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { gunzipSync, gzipSync } from 'node:zlib'
import {
  GetObjectCommand,
  ListMultipartUploadsCommand,
  PutObjectCommand,
  paginateListObjectsV2,
} from '@aws-sdk/client-s3'
import { workflow } from 'tidemark'
import { afterAll, afterEach, beforeAll, expect, test } from 'vitest'
import { openStorage } from '../../services/formats/files/storage.js'
import { Folder, jsonLinesOf } from '../batch/support.js'
import { fileWith, newFolder, read, Trade } from '../formats/files/support.js'
import { runHere, runToEnd } from '../scheduler/support.js'
import { describeWith } from '../support/programs.js'
import { S3, type S3Server, startS3 } from '../support/s3.js'
import { differences, duck, run } from './support.js'

const STATS = `import { agg, topology, tumbling } from 'tidemark'
export default topology('stats', (t) => {
  t.source('orders', { time: 'ts' })
    .groupBy('day', 'shop')
    .window(tumbling('1d'))
    .aggregate('totals', { orders: agg.count(), cents: agg.sum('cents') })
    .to('stats')
})`
const orders = (
  extra = 0,
) => `SELECT TIMESTAMPTZ '2024-03-01' + to_minutes(i) AS ts, ts::DATE AS day, 'shop ' || i % 5 AS shop,
  (i * 37 % 1000 + ${extra})::INTEGER AS cents, md5(i::TEXT) AS note FROM range(4320) AS r(i)`
const statsOf = (rows: string) => `SELECT day, shop, count(*), sum(cents) FROM (${rows}) GROUP BY ALL`
const isCompletion = ({ method, url }: any) => method === 'POST' && url.includes('uploadId=')

describeWith(S3, 'a bucket', () => {
  let s3: S3Server
  beforeAll(async () => {
    s3 = await startS3()
    process.env.AWS_ENDPOINT_URL = s3.endpoint
  })
  afterEach(() => {
    s3.faultFor = () => 'pass'
  })
  afterAll(() => s3.stop())

  const put = (Key: string, Body: string | Buffer) =>
    s3.client.send(new PutObjectCommand({ Bucket: 'lake', Key, Body }))
  const get = async (Key: string) =>
    Buffer.from(
      await (await s3.client.send(new GetObjectCommand({ Bucket: 'lake', Key }))).Body!.transformToByteArray(),
    )

  /** Each object's ETag, by its name below the prefix. */
  async function listed(Prefix: string) {
    const found: Record<string, string> = {}
    for await (const { Contents = [] } of paginateListObjectsV2({ client: s3.client }, { Bucket: 'lake', Prefix }))
      for (const { Key, ETag } of Contents) if (!Key!.endsWith('/')) found[Key!.slice(Prefix.length)] = ETag!
    return found
  }

  async function putLake(prefix: string, rows: string) {
    const folder = join(newFolder(), 'lake')
    await duck(`COPY (${rows}) TO '${folder}' (FORMAT parquet, PARTITION_BY day)`)
    for (const name of readdirSync(folder, { recursive: true }) as string[])
      if (statSync(join(folder, name)).isFile()) await put(prefix + name, readFileSync(join(folder, name)))
  }

  /** A query of the stats under the prefix, as DuckDB reads them. */
  async function fetched(prefix: string) {
    const folder = newFolder()
    for (const name of Object.keys(await listed(prefix))) fileWith(name, await get(prefix + name), folder)
    return `SELECT day, shop, orders, cents FROM read_parquet('${folder}/*/*.parquet', hive_partitioning = true)`
  }

  const stats = (name: string, more = '') =>
    `replay ./stats.ts --in orders=s3://lake/${name}/orders --out stats=s3://lake/${name}/stats/day={day}/part.parquet${more}`

  test('holds a partitioned lake that is replayed into another, and a rerun of one day changes only that day', async () => {
    const folder = new Folder({ 'stats.ts': STATS })
    await putLake('a/orders/', orders())
    const requests: string[] = []
    s3.faultFor = ({ method, url }) => {
      requests.push(`${method} ${url}`)
      return 'pass'
    }
    await folder.output(stats('a', ' --threads 2'))
    expect(await differences(await fetched('a/stats/'), statsOf(orders()))).toEqual([])
    expect(requests.at(-1)).toMatch(/^PUT \/lake\/a\/stats\/_SUCCESS/)
    const before = await listed('a/stats/')
    expect(Object.keys(before)).toEqual(['_SUCCESS', ...[1, 2, 3].map((day) => `day=2024-03-0${day}/part.parquet`)])
    expect((await folder.run(stats('a'))).stderr).toMatch(/s3:\/\/lake\/a\/stats\/day=2024-03-0\d already holds data/)

    await putLake('a/orders/', orders(1))
    requests.length = 0
    await folder.output(stats('a', ' --from 2024-03-02 --until 2024-03-03 --replace'))
    const after = await listed('a/stats/')
    expect(Object.keys(after).filter((name) => after[name] !== before[name])).toEqual(['day=2024-03-02/part.parquet'])
    const mixed = `FROM (${orders()}) WHERE day <> '2024-03-02' UNION ALL FROM (${orders(1)}) WHERE day = '2024-03-02'`
    expect(await differences(await fetched('a/stats/'), statsOf(mixed))).toEqual([])
    expect(requests.filter((line) => /^GET \/lake\/a\/orders\/.*03-0[13]/.test(line))).toEqual([])
  })

  test('has no partial object after a kill or a lost server, and no marker while old and new are mixed', async () => {
    const folder = new Folder({ 'stats.ts': STATS })
    await putLake('b/orders/', orders())
    await folder.output(stats('b'))
    const before = await listed('b/stats/')
    await putLake('b/orders/', orders(1))
    const env = { AWS_MAX_ATTEMPTS: '2', TMPDIR: folder.path }

    const { child, ended } = folder.start(stats('b', ' --replace'), env)
    let parts = 0
    s3.faultFor = ({ url }) =>
      url!.includes('partNumber') && ++parts === 3 && child.kill('SIGKILL') ? 'cutRequest' : 'pass'
    expect((await ended).status).toBe(null)
    expect(await listed('b/stats/')).toEqual(before)

    s3.faultFor = ({ url }) => (/03-03.*partNumber/.test(url!) ? 'cutRequest' : 'pass')
    const uploads = async () =>
      (await s3.client.send(new ListMultipartUploadsCommand({ Bucket: 'lake' }))).Uploads?.length
    const leftByKill = await uploads()
    const lost = await folder.run(stats('b', ' --replace'), '', env)
    expect([lost.status, lost.stderr]).toEqual([
      1,
      expect.stringContaining('Cannot write s3://lake/b/stats/day=2024-03-03'),
    ])
    expect([await listed('b/stats/'), await uploads()]).toEqual([before, leftByKill])

    s3.faultFor = (asked) => (isCompletion(asked) && asked.url!.includes('03-03') ? 'cutRequest' : 'pass')
    expect((await folder.run(stats('b', ' --replace'), '', env)).status).toBe(1)
    expect(await listed('b/stats/')).not.toHaveProperty('_SUCCESS')
    const mixed = `FROM (${orders()}) WHERE day = '2024-03-03' UNION ALL FROM (${orders(1)}) WHERE day <> '2024-03-03'`
    expect(await differences(await fetched('b/stats/'), statsOf(mixed))).toEqual([])
  })

  test('is read and written through cut connections and a busy server', async () => {
    await putLake('c/orders/', orders())
    const text = `n,pad\n${Array.from({ length: 100_000 }, (_, n) => `${n},${'x'.repeat(90)}\n`).join('')}`
    await put('c/big.csv', text)
    const seen = new Set<string>()
    let cuts = 0
    s3.faultFor = ({ method, url, headers }) => {
      if (seen.has(`${method} ${url}`)) return 'pass'
      seen.add(`${method} ${url}`)
      return headers.range ? 'cutAnswer' : cuts++ % 2 ? 'busy' : 'cutRequest'
    }
    await new Folder({ 'stats.ts': STATS }).output(stats('c'))
    expect(await differences(await fetched('c/stats/'), statsOf(orders()))).toEqual([])
    await run('s3://lake/c/big.csv', 's3://lake/c/copy.csv')
    expect((await get('c/copy.csv')).toString() === text).toBe(true)
  })

  test('gives only the ranges that are used, and notices an object that changes', async () => {
    const path = join(newFolder(), 'wide.parquet')
    await duck(
      `COPY (SELECT 1 AS n, md5(i::TEXT) AS note FROM range(100000) AS r(i)) TO '${path}' (ROW_GROUP_SIZE 20000)`,
    )
    await put('d/wide.parquet', readFileSync(path))
    let bytes = 0
    s3.faultFor = ({ headers }) => {
      const [, start, last] = /(\d+)-(\d+)/.exec(headers.range ?? '') ?? [0, 1, 0]
      bytes += Number(last) - Number(start) + 1
      return 'pass'
    }
    expect((await read('s3://lake/d/wide.parquet', {}, { wanted: ['n'] })).rows).toHaveLength(100_000)
    expect(bytes).toBeLessThan(statSync(path).size / 10)

    expect((await read('s3://lake/d/wide.parquet')).rows).toEqual((await read(path)).rows)

    await put('d/rows.csv', `a\n${'1\n'.repeat(1000)}`)
    let reads = 0
    s3.faultFor = async ({ headers }) => {
      if (headers.range && ++reads === 2) await put('d/rows.csv', `a\n${'2\n'.repeat(1000)}`)
      return reads === 1 ? 'cutAnswer' : 'pass'
    }
    await expect(read('s3://lake/d/rows.csv')).rejects.toThrow(
      's3://lake/d/rows.csv: it changed while it was being read',
    )
  })

  test('is searched as a folder is', async () => {
    for (const name of ['p-10.csv', 'p-2.csv', 'x/p-1.csv.gz', '_tmp/p-3.csv', '_SUCCESS', 'ä b+c%20.csv'])
      await put(`e/in/${name}`, name.endsWith('.gz') ? gzipSync('a\n1\n') : 'a\n1\n')
    await put('e/input.csv', 'a\n1\n')
    const names = async (pattern: string) =>
      (await read(`s3://lake/e/${pattern}`)).plan.files
        .map(({ path }) => path.slice('s3://lake/e/in/'.length))
        .join(' ')
    expect(await names('in')).toBe('p-2.csv p-10.csv x/p-1.csv.gz ä b+c%20.csv')
    expect(await names('in/p-*.csv')).toBe('p-2.csv p-10.csv')
    expect(await names('in/**/*.gz')).toBe('x/p-1.csv.gz')
    expect(await names('in/*/')).toBe('x/p-1.csv.gz')
    await expect(names('inp')).rejects.toThrow('No object matches s3://lake/e/inp.')
    await expect(run('s3://lake/e/in', 's3://lake/e/in/out.csv')).rejects.toThrow('inside the input folder')
    await expect(run('s3://lake/e/input.csv', 's3://lake/e/input.csv')).rejects.toThrow('both an input and an output')
  })

  test('takes rejects, empty and compressed objects, and added files, and a failed run changes none', async () => {
    await put('f/trades.csv', 'symbol,ts,price,size\nA,1709559000123,1,1\nB,1709559000123,x,1\n')
    const typed = (t: any) => t.source('in', { avro: Trade }).to('out')
    await run('s3://lake/f/trades.csv', 's3://lake/f/out.jsonl.gz', typed, { rejects: 's3://lake/f/bad.jsonl' })
    expect(jsonLinesOf(gunzipSync(await get('f/out.jsonl.gz')).toString())).toMatchObject([{ symbol: 'A' }])
    expect(jsonLinesOf((await get('f/bad.jsonl')).toString())).toMatchObject([
      { file: 's3://lake/f/trades.csv', line: 3 },
    ])
    const before = await listed('f/')
    await expect(run('s3://lake/f/trades.csv', 's3://lake/f/out.jsonl.gz', typed)).rejects.toThrow(
      'line 3, column price',
    )
    expect(await listed('f/')).toEqual(before)
    for (const _ of [1, 2])
      await run('s3://lake/f/trades.csv', 's3://lake/f/all/', undefined, {
        ifExists: 'append',
        rejects: `s3://lake/f/none${_}.jsonl`,
      })
    expect(Object.keys(await listed('f/all/'))).toEqual(['_SUCCESS', 'part.csv', 'part~2.csv'])
    expect(await get('f/none1.jsonl')).toHaveLength(0)
  })

  test('says what is wrong with a name or a key, and shows no secret', async () => {
    const folder = new Folder({ 'stats.ts': STATS, 'in.jsonl': '' })
    const failure = async (to: string, env = {}) =>
      (await folder.run(`replay ./stats.ts --in orders=in.jsonl --out stats=${to}`, '', env)).stderr
    expect(await failure('s3://lake/x.csv', { AWS_SECRET_ACCESS_KEY: 'wrong' })).toBe(
      'tidemark: Cannot write s3://lake/x.csv: access is denied. Check the credentials, and what they allow in this bucket.\n',
    )
    expect(await failure('s3://key:hush@lake/x.csv')).toMatch(/^(?!.*hush).*starts with the name of a bucket/)
    await expect(read('s3://pond/rows/')).rejects.toThrow('there is no such bucket')
  })

  test('is waited on by a sensor, which looks for itself', async () => {
    const options = { path: 's3://lake/g/*/*.csv', marker: 's3://lake/g/*/_SUCCESS' }
    await put('g/1/a.csv', 'a\n1\n')
    const { waits } = await runHere(workflow('w', {}, (w) => w.waitForFile('in', options)))
    expect(Math.round((waits[0].until! - Date.now()) / 10_000)).toBe(3)
    await put('g/1/_SUCCESS', '')
    const { steps } = await runToEnd(workflow('w', {}, (w) => w.waitForFile('in', options)))
    expect(steps.in.output).toMatchObject({ files: ['s3://lake/g/1/a.csv'], bytes: 4 })
  })

  test.each(['s3://lake/h', newFolder()])('stores whole files as a folder does: %#', async (location) => {
    const storage = await openStorage(location)
    expect([await storage.list(), await storage.read('a')]).toEqual([[], undefined])
    for (const name of ['b/1', 'a', 'bc', 'b/_2']) await storage.write(name, Buffer.from(name))
    await storage.write('a', Buffer.alloc(0))
    for (const _ of [1, 2]) await storage.remove('b/1')
    expect([await storage.list(), await storage.list('b')]).toEqual([['a', 'b/_2', 'bc'], ['b/_2']])
    expect([await storage.read('a'), await storage.read('bc')].map(String)).toEqual(['', 'bc'])
  })
})
