import { readdirSync } from 'node:fs'
import { join } from 'node:path'
import { beforeAll, expect, it } from 'vitest'
import { buildImage } from '../install/dockerfile.js'
import { expectCandles, INSTALL_MS, install, NODES } from '../install/installed.js'
import { copyCheckout, shell, suiteFolder } from '../install/support.js'
import { describeTarballOn } from '../install/tarball.js'
import { scratch } from '../stream/support.js'
import { describeWith } from '../support/programs.js'

describeTarballOn('node26')

// Each of these installs every development package and builds from source.
describeWith(['git', 'hadolint', ...NODES], 'the repository', () => {
  const checkout = suiteFolder()
  beforeAll(async () => {
    await copyCheckout(checkout)
    await shell('git init -q && git add -A && git -c user.name=t -c user.email=t@example.com commit -qm all', checkout)
  })

  it.each(NODES)(
    'installs from a git URL on %s',
    async (node) => void (await install(`git+file://${checkout}`, node)),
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
