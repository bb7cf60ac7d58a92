import { spawn, spawnSync } from 'node:child_process'
import { once } from 'node:events'
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join, resolve } from 'node:path'
import { onTestFinished, vi } from 'vitest'
import { freePort } from '../../dev/kafka-broker.js'

export const RULES_FOLDER = 'helm/tidemark/rules'

export function filesIn(folder: string): string[] {
  return readdirSync(folder).map((file) => join(folder, file))
}

/** Its complaints, or nothing if it is content. */
export function promtool(args: string[], input?: string): string {
  const { status, stdout, stderr } = spawnSync('promtool', args, { input, encoding: 'utf8' })
  return status === 0 ? '' : `exit ${status}: ${stdout}${stderr}`
}

/** Every query of every dashboard file. */
export function dashboardQueries(): { panel: string; expr: string; legend: string }[] {
  return filesIn('helm/tidemark/dashboards').flatMap((file) =>
    JSON.parse(readFileSync(file, 'utf8')).panels.flatMap((panel: any) =>
      (panel.targets ?? []).map(({ expr, legendFormat }: any) => ({ panel: panel.title, expr, legend: legendFormat })),
    ),
  )
}

export function tempFolder(): string {
  const folder = mkdtempSync(join(tmpdir(), 'tidemark-http-'))
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }))
  return folder
}

/** Runs one of the Prometheus project's servers on loopback until the test ends, and gives its address. */
export async function startServer(program: string, args: string[]): Promise<string> {
  const address = `127.0.0.1:${await freePort()}`
  const child = spawn(program, [`--web.listen-address=${address}`, ...args], { stdio: 'ignore' })
  const exited = once(child, 'exit')
  onTestFinished(async () => {
    child.kill('SIGKILL')
    await exited
  })
  await vi.waitUntil(
    () =>
      fetch(`http://${address}/-/ready`).then(
        ({ ok }) => ok,
        () => false,
      ),
    { timeout: 60_000 },
  )
  return `http://${address}`
}

/** A Prometheus that scrapes `urls` and has our rules. It gives the `data` of an API call. */
export async function startPrometheus(urls: readonly string[]) {
  const folder = tempFolder()
  const config = {
    global: { scrape_interval: '1s', evaluation_interval: '1s' },
    rule_files: filesIn(RULES_FOLDER).map((file) => resolve(file)),
    scrape_configs: [{ job_name: 'tidemark', static_configs: [{ targets: urls.map((url) => new URL(url).host) }] }],
  }
  writeFileSync(join(folder, 'config.yaml'), JSON.stringify(config))
  const url = await startServer('prometheus', [
    `--config.file=${folder}/config.yaml`,
    `--storage.tsdb.path=${folder}/data`,
  ])
  return async (path: string, query: Record<string, string> = {}) => {
    const answer: any = await (await fetch(`${url}/api/v1/${path}?${new URLSearchParams(query)}`)).json()
    if (answer.status !== 'success') throw new Error(`${JSON.stringify(query)}: ${answer.error}`)
    return answer.data
  }
}
