import { existsSync, readdirSync, readFileSync, symlinkSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { beforeAll, expect, it } from 'vitest'
import { describeWith } from '../support/programs.js'
import { expectNothingBuilt, INSTALL_MS, install } from './installed.js'
import { copyCheckout, shell, suiteFolder } from './support.js'

export function describeTarballOn(node: string) {
  describeWith(['git', node], 'the package', () => {
    const checkout = suiteFolder()
    let tarball: string
    beforeAll(async () => {
      await copyCheckout(checkout)
      symlinkSync(resolve('node_modules'), join(checkout, 'node_modules'))
      tarball = join(checkout, (await shell('npm pack --silent', checkout)).stdout.trim())
    })

    it(
      `installs from a tarball on ${node}, and again from its lock file, with all that it reads at run time`,
      async () => {
        const { folder, env, stderr } = await install(tarball, node)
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
        const samples = readdirSync('topologies/samples', { recursive: true }).map(
          (file) => `topologies/samples/${file}`,
        )
        for (const path of [
          ...samples,
          'dist/console/main.js',
          'helm/tidemark/templates/_pod.tpl',
          'docs/start/tutorial.md',
        ]) {
          expect(existsSync(join(folder, 'node_modules/tidemark', path)), path).toBe(true)
        }
        expect(readdirSync(join(folder, 'made'))).toEqual(expect.arrayContaining(['.gitignore', 'vendor', 'schemas']))
      },
      INSTALL_MS,
    )
  })
}
