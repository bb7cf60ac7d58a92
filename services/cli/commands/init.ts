import { cpSync, existsSync, mkdtempSync, readdirSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join, resolve } from 'node:path'
import type { Command } from 'commander'
import { messageOf, TidemarkError, UsageError } from '../../engine/diagnostics/errors.js'
import { projectName, scaffold } from '../project/scaffold.js'

const EXAMPLE = `
The project has a topology, its schemas, sample data, a test, a Dockerfile and
Helm values. It depends on this copy of Tidemark, which is packed into vendor/.

Example:
  tidemark init shop && cd shop && npm install && npm test`

export function define(command: Command): void {
  command.argument('<folder>', 'a new or empty folder').addHelpText('after', EXAMPLE).action(init)
}

function init(folder: string): void {
  const scratch = mkdtempSync(join(tmpdir(), 'tidemark-init-'))
  try {
    const [held] = existsSync(folder) ? readdirSync(folder).filter((name) => name !== '.git') : []
    if (held !== undefined) throw new UsageError(`${folder} already holds ${held}. Give a new or empty folder.`)
    cpSync(scaffold(projectName(resolve(folder)), scratch), resolve(folder), { recursive: true })
  } catch (error) {
    if (error instanceof UsageError) throw error
    throw new TidemarkError(`Cannot make a project in ${folder}: ${messageOf(error)}`)
  } finally {
    rmSync(scratch, { recursive: true, force: true })
  }
  console.error(`Made a project in ${folder}. Go there, and run:

  npm install && npm test
  npx tidemark replay revenue --in orders=data/orders.csv --out revenue=-`)
}
