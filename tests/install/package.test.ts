import { existsSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { beforeAll, expect, it } from 'vitest'
import { scratch } from '../stream/support.js'
import { describeWith } from '../support/programs.js'
import { buildImage } from './dockerfile.js'
import { copyCheckout, shell, suiteFolder, withNode } from './support.js'

const INSTALL_MS = 600_000

async function expectCandles(command: string, folder: string, env: NodeJS.ProcessEnv) {
  writeFileSync(join(folder, 'trades.csv'), 'symbol,ts,price,size\nIBM,1000,3,10\nIBM,2000,5,20\n')
  const { stdout } = await shell(`${command} replay candles --in trades=trades.csv --out candles=-`, folder, env)
  expect(JSON.parse(stdout)).toMatchObject({ symbol: 'IBM', open: 3, close: 5, volume: 30 })
}

function expectNothingBuilt(folder: string, log: string) {
  expect(log).not.toMatch(/gyp (info|ERR)|node-gyp rebuild|\[esbuild\]/)
  const files = readdirSync(join(folder, 'node_modules'), { recursive: true, encoding: 'utf8' })
  expect(files.filter((file) => /config\.gypi$|build\/Release|downloaded-/.test(file))).toEqual([])
}

// node20 and node26 are those versions of node, each in a folder with its own npm.
describeWith(['git', 'node20', 'node26', 'hadolint'], 'the package', () => {
  const checkout = join(suiteFolder(), 'tidemark')
  const sources = { 'a tarball': '', 'a git URL': `git+file://${checkout}` }
  beforeAll(async () => {
    await copyCheckout(checkout)
    await shell('git init -q && git add -A && git -c user.name=t -c user.email=t@example.com commit -qm all', checkout)
    symlinkSync(resolve('node_modules'), join(checkout, 'node_modules'))
    const { stdout } = await shell('npm pack --silent --pack-destination ..', checkout)
    sources['a tarball'] = join(checkout, '..', stdout.trim())
  })

  async function install(source: keyof typeof sources, node: string) {
    const [folder, env] = [scratch(), await withNode(node)]
    writeFileSync(join(folder, 'package.json'), '{ "type": "module" }')
    const { stdout, stderr } = await shell(`npm install --foreground-scripts '${sources[source]}'`, folder, env)
    expectNothingBuilt(folder, stdout + stderr)
    await expectCandles('npx tidemark', folder, env)
    return { folder, env, stderr }
  }

  it.each(['node20', 'node26'])('installs from a git URL on %s', (node) => install('a git URL', node), INSTALL_MS)

  it.each(['node20', 'node26'])(
    'installs from a tarball on %s, and again from its lock file, with all that it reads at run time',
    async (node) => {
      const { folder, env, stderr } = await install('a tarball', node)
      // fastify's light-my-request is pinned in package.json because later versions ask for Node 22.
      expect(stderr).not.toContain('EBADENGINE')
      const again = await shell('npm ci --foreground-scripts', folder, env)
      expectNothingBuilt(folder, again.stdout + again.stderr)
      const { packages } = JSON.parse(readFileSync(join(folder, 'package-lock.json'), 'utf8'))
      // Each of these only looks for its prebuilt package.
      expect(Object.keys(packages).filter((path) => packages[path].hasInstallScript)).toEqual(
        ['esbuild', 'lmdb', 'msgpackr-extract'].map((name) => `node_modules/${name}`),
      )

      await shell('npx tidemark workflow run fetch-and-summarize && npx tidemark init made', folder, env)
      const samples = readdirSync('topologies/samples', { recursive: true }).map((file) => `topologies/samples/${file}`)
      for (const path of [...samples, 'dist/console/main.js', 'helm/tidemark/templates/_pod.tpl', 'docs/tutorial.md']) {
        expect(existsSync(join(folder, 'node_modules/tidemark', path)), path).toBe(true)
      }
      expect(readdirSync(join(folder, 'made'))).toEqual(expect.arrayContaining(['.gitignore', 'vendor', 'schemas']))
    },
    INSTALL_MS,
  )

  it(
    'makes an image that is not root, has no development package, and runs',
    async () => {
      const image = await buildImage(checkout, scratch())
      expect(image.user).toBe('1000:1000')
      const packages = readdirSync(join(image.root, 'opt/tidemark/node_modules'))
      expect(packages.filter((name) => ['typescript', 'vitest', 'preact'].includes(name))).toEqual([])
      await expectCandles(image.entrypoint[0], image.workdir, image.env!)
      await shell(`${image.entrypoint[0]} workflow run monthly-orders`, image.workdir, image.env)
    },
    INSTALL_MS,
  )
})
