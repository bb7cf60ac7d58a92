/** The program behind `standInDocker`. It knows only the commands that the manual and its tests give. */
import { copyFileSync, mkdtempSync, writeFileSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { parseArgs } from 'node:util'
import { manifestOf } from './docker.js'
import { buildImage } from './dockerfile.js'

const { values, positionals } = parseArgs({ options: { tag: { type: 'string' } }, allowPositionals: true })
const [folder, command, argument] = positionals

if (command === 'build' && values.tag !== undefined) {
  const image = await buildImage(resolve(argument), mkdtempSync(join(folder, 'build-')))
  writeFileSync(manifestOf(folder, 'local', values.tag), JSON.stringify(image))
} else if (command === 'push') {
  copyFileSync(manifestOf(folder, 'local', argument), manifestOf(folder, 'registry', argument))
} else if (command === 'pull') {
  copyFileSync(manifestOf(folder, 'registry', argument), manifestOf(folder, 'local', argument))
} else {
  throw new Error(`Cannot follow: docker ${process.argv.slice(3).join(' ')}`)
}
