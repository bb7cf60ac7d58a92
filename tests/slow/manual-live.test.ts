/** Each page of the manual that needs a server, followed to its end on real ones. tests/docs/README.md has the rules. */
import { it } from 'vitest'
import { SERVER_PROGRAMS } from '../docs/commands.js'
import { LIVE_PAGES } from '../docs/coverage.js'
import { blocksOf } from '../docs/pages.js'
import { projectFor, workspace } from '../docs/project.js'
import { useSurroundings } from '../docs/surroundings.js'
import { Terminal } from '../docs/terminal.js'
import { KUBERNETES_PROGRAMS } from '../support/kubernetes.js'
import { MARIADB } from '../support/mysql.js'
import { POSTGRES } from '../support/postgres.js'
import { describeWith } from '../support/programs.js'
import { S3 } from '../support/s3.js'

const SERVERS = [...KUBERNETES_PROGRAMS, ...MARIADB, ...POSTGRES, ...S3, 'java', 'mvn']

describeWith(
  [...SERVERS, ...SERVER_PROGRAMS, 'git', 'hadolint', 'node26', 'openssl', 'sqlite3'],
  'the manual on real servers',
  () => {
    const root = workspace()
    const surroundingsOf = useSurroundings(root)

    it.for(LIVE_PAGES)('%s', { timeout: 600_000 }, async (page, { onTestFinished }) => {
      const blocks = blocksOf(page)
      const folder = projectFor(root, page, blocks)
      const terminal = new Terminal(folder, blocks, await surroundingsOf(folder, blocks))
      onTestFinished(() => terminal.close())
      for (const block of blocks) await terminal.follow(block)
    })
  },
)
