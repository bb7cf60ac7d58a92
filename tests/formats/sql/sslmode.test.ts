import { spawnSync } from 'node:child_process'
import { expect, it, onTestFinished } from 'vitest'
import { openPostgres } from '../../../services/formats/sql/postgres.js'
import { POSTGRES, startPostgres } from '../../support/postgres.js'
import { describeWith } from '../../support/programs.js'

const QUERY = 'SELECT ssl::text FROM pg_stat_ssl WHERE pid = pg_backend_pid()'

async function ours(url: string) {
  const driver = await openPostgres(url).catch(() => undefined)
  const answer = await driver?.query(QUERY, []).finally(() => driver.close())
  return answer?.rows[0][0] ?? 'refused'
}

const psql = (url: string) => spawnSync('psql', [url, '-Atc', QUERY], { encoding: 'utf8' }).stdout.trim() || 'refused'

describeWith([...POSTGRES, 'psql', 'openssl'], 'sslmode', () => {
  it.each([true, false])('means what it does to psql, on a server with ssl=%s', async (tls) => {
    const server = await startPostgres({ tls })
    onTestFinished(() => server.stop())
    const modes = ['disable', 'allow', 'prefer', 'require', 'verify-ca', 'verify-full'].map((mode) => `sslmode=${mode}`)
    const queries = ['', ...modes, ...(tls ? modes.map((mode) => `${mode}&sslrootcert=${server.certificate}`) : [])]
    const urls = ['127.0.0.1', 'localhost'].flatMap((host) =>
      queries.map((query) => `${server.url.replace('127.0.0.1', host)}?${query}`),
    )
    const outcomes = []
    for (const url of urls) outcomes.push([url, await ours(url)])
    expect(outcomes).toEqual(urls.map((url) => [url, psql(url)]))
    expect(new Set(outcomes.map(([, outcome]) => outcome)).size).toBe(tls ? 3 : 2)
  })
})
