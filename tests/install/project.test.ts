import { spawn } from 'node:child_process'
import { once } from 'node:events'
import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs'
import { dirname, join, resolve } from 'node:path'
import { beforeAll, describe, expect, it, onTestFinished } from 'vitest'
import { startTidemark } from '../../dev/workers.js'
import { blocksOf } from '../docs/pages.js'
import { admittedPod, startPod } from '../helm/kubelet.js'
import { scratch, until } from '../stream/support.js'
import { javaConsumeStable, sharedKafka } from '../support/kafka.js'
import { KUBERNETES_PROGRAMS, startKubernetes } from '../support/kubernetes.js'
import { describeWith } from '../support/programs.js'
import { standInDocker } from './docker.js'
import { shell, suiteFolder, USER_ENV } from './support.js'

const LONG_MS = 600_000
const STEPS = blocksOf('docs/start/tutorial.md').filter(({ language }) => language === 'sh')
const [init, replay, test, load, live, dump, verify, build, docker, helm, ...unrun] = STEPS.map(({ code }) => code)
const [replayed, dumped, ...unchecked] = STEPS.flatMap(({ shown }) => shown?.code ?? [])

const folder = suiteFolder()
const project = join(folder, 'shop')

beforeAll(async () => {
  mkdirSync(join(folder, 'tidemark'))
  symlinkSync(resolve('dist'), join(folder, 'tidemark/dist'))
  await shell(init, join(folder, 'tidemark'))
}, LONG_MS)

/** Writes files into the project until the test ends. */
function edit(files: Record<string, string>): void {
  for (const [name, text] of Object.entries(files)) {
    const path = join(project, name)
    const before = existsSync(path) ? readFileSync(path) : undefined
    mkdirSync(dirname(path), { recursive: true })
    writeFileSync(path, text)
    onTestFinished(() => (before ? writeFileSync(path, before) : rmSync(path)))
  }
}
const read = (name: string) => readFileSync(join(project, name), 'utf8')

describe('a new project', () => {
  it("replays and passes its test by the tutorial's commands", async () => {
    expect([...unrun, ...unchecked]).toEqual([])
    expect(JSON.parse(read('package.json')).dependencies.tidemark).toMatch(/^file:vendor\//)
    expect((await shell(replay, project)).stdout).toBe(replayed)
    expect((await shell(test, project)).stdout).toContain('1 passed')
  })

  it("passes tsc --strict on Tidemark's declarations", async () => {
    edit({ 'all.ts': "export * from 'tidemark'\nexport * from 'tidemark/testing'\n" })
    const flags = '--ignoreConfig --strict --noEmit --module nodenext --target es2023 --lib es2023 --types node'
    expect((await shell(`npx tsc ${flags} all.ts`, project)).stdout).toBe('')
  })

  it('is not written over other files', async () => {
    const other = scratch()
    writeFileSync(join(other, 'README.md'), 'mine')
    expect(await startTidemark(['init', other]).exited).toBe(2)
    expect(readdirSync(other)).toEqual(['README.md'])
  })
})

describe('tidemark build', () => {
  const tidemarkBuild = () => shell('node_modules/.bin/tidemark build', project)

  it('makes a folder that runs anywhere, with its own code, files and each version of its packages', async () => {
    const manifest = JSON.parse(read('package.json'))
    const fake = (path: string, code: string, dependencies = {}) => ({
      [`${path}/package.json`]: JSON.stringify({ type: 'module', exports: './index.js', dependencies }),
      [`${path}/index.js`]: code,
    })
    edit({
      'package.json': JSON.stringify({
        ...manifest,
        files: ['lib/word.txt'],
        dependencies: { ...manifest.dependencies, outer: '1', inner: '1', typed: '1' },
      }),
      ...fake('node_modules/outer', "export { default } from 'inner'", { inner: '2' }),
      ...fake('node_modules/outer/node_modules/inner', 'export default 2'),
      ...fake('node_modules/inner', 'export default 1'),
      'node_modules/typed/package.json': '{ "exports": "./index.ts" }',
      'node_modules/typed/index.ts': 'export default 3 as number',
      'lib/word.txt': 'found',
      'lib/word.js': `import { readFileSync } from 'node:fs'
        export const word = readFileSync(new URL('word.txt', import.meta.url), 'utf8')`,
      'topologies/probe.js': `import { topology } from 'tidemark'
        import inner from 'inner'
        import outer from 'outer'
        import typed from 'typed'
        import { word } from '../lib/word.js'
        export default topology('probe', (t) => { t.source('in').map(() => ({ word, inner, outer, typed })).to('out') })`,
    })
    await tidemarkBuild()
    const moved = join(scratch(), 'app')
    renameSync(join(project, 'dist'), moved)
    const { stdout } = await shell('echo {} | ./tidemark replay probe --in in=- --out out=-', moved)
    expect(JSON.parse(stdout)).toEqual({ word: 'found', inner: 1, outer: 2, typed: 3 })
    expect(readdirSync(join(moved, 'topologies'))).toEqual(['probe.js', 'revenue.js'])
    expect(readdirSync(join(moved, 'schemas'))).toContain('order.avsc')
    expect(readdirSync(join(moved, 'node_modules'))).not.toContain('vitest')
  })

  it.each([
    ['a wrong type', 'topologies/revenue.ts', (text: string) => text.replace("'shop'", "'shpo'"), 'shpo'],
    ['stale types', 'schemas/order.avsc', (text: string) => text.replace('"int"', '"long"'), 'tidemark schema types'],
    ['a development package', 'topologies/revenue.ts', (text: string) => `import 'vitest'\n${text}`, 'missing once'],
  ])('refuses %s, and writes nothing', async (_, file, change, message) => {
    edit({ [file]: change(read(file)) })
    await expect(tidemarkBuild()).rejects.toThrow(message)
    expect(readdirSync(project).filter((name) => name.includes('dist'))).toEqual([])
  })

  it('leaves a dist folder that it did not build', async () => {
    edit({ 'dist/mine.txt': 'mine' })
    await expect(tidemarkBuild()).rejects.toThrow('did not build')
    expect(read('dist/mine.txt')).toBe('mine')
  })
})

describeWith([...KUBERNETES_PROGRAMS, 'java', 'mvn', 'hadolint', 'node26'], 'the rest of the tutorial', () => {
  it(
    'runs the project live, verifies and builds it, and its pod goes on where the first run stopped',
    async () => {
      const brokers = await sharedKafka()
      const here = (script: string) => script.replace(/(localhost|kafka):9092/g, brokers)
      const lines = (text: string) => text.split('\n').sort()
      await shell(here(load), project)
      const env = { ...USER_ENV, TIDEMARK_PORT: '0' }
      // In a process group of its own, which is what Ctrl-C signals.
      const job = spawn('bash', ['-c', here(live)], { cwd: project, env, detached: true })
      const stopped = once(job, 'close')
      for (const stream of [job.stdout, job.stderr]) stream.resume()
      try {
        await until(async () => (await javaConsumeStable(brokers, 'revenue')).length).toBe(4)
        expect(lines((await shell(here(dump), project)).stdout)).toEqual(lines(dumped))
        expect((await shell(here(verify), project)).stdout).toContain('4 rows agree')
      } finally {
        if (job.exitCode === null) process.kill(-job.pid!, 'SIGINT')
        await stopped
      }
      await shell(build, project)

      const engine = standInDocker(scratch())
      await shell(docker, project, engine.env)
      const cluster = await startKubernetes()
      onTestFinished(cluster.stop)
      await shell(here(helm), project, cluster.env)
      const pod = await admittedPod(cluster, 'app.kubernetes.io/instance=revenue')
      const image = engine.pull(pod.spec.containers[0].image)
      expect(image.user).toBe(`${pod.spec.securityContext.runAsUser}:${pod.spec.securityContext.runAsGroup}`)
      await (await startPod(cluster, pod, image)).ready()
      const order = '{"shop": "oslo", "placedAt": "2025-03-01T09:03:10Z", "cents": 1, "paid": true}'
      await shell(`echo '${order}' | npx tidemark load orders - --append --like revenue --brokers ${brokers}`, project)
      await until(async () => (await javaConsumeStable(brokers, 'revenue')).length).toBe(5)
      expect(lines((await shell(here(dump), project)).stdout)).toEqual(lines(replayed))
    },
    LONG_MS,
  )
})
