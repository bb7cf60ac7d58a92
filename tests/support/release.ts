import { execFileSync } from 'node:child_process'
import { existsSync, mkdirSync, renameSync, symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'

const ROOT = fileURLToPath(new URL('../..', import.meta.url))
const COMMITS = { '0.1.0': 'b543875' }

/** Builds an earlier release from this repository's history, once, and gives the path of its command. */
export function releaseCommand(version: keyof typeof COMMITS): string {
  const folder = join(ROOT, '.cache', `release-${version}`)
  if (!existsSync(folder)) {
    const building = `${folder}-${process.pid}`
    mkdirSync(building, { recursive: true })
    const input = execFileSync('git', ['archive', COMMITS[version]], { cwd: ROOT, maxBuffer: 2 ** 28 })
    execFileSync('tar', ['-x'], { cwd: building, input })
    symlinkSync(join(ROOT, 'node_modules'), join(building, 'node_modules'))
    execFileSync(process.execPath, ['services/build.mjs'], { cwd: building })
    renameSync(building, folder)
  }
  return join(folder, 'dist/services/cli/main.js')
}
