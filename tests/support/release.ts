// Earlier releases, taken from this repository's history.
import { execFileSync } from 'node:child_process'
import { existsSync, mkdirSync, renameSync, rmSync, symlinkSync } from 'node:fs'
import { join } from 'node:path'

const COMMITS = { '0.1.0': 'b543875' }

/** Gives the folder of its source and its build, which are made once. `root` is this repository's. */
export function builtRelease(version: keyof typeof COMMITS, root = process.cwd()): string {
  const folder = join(root, '.cache', `release-${version}`)
  if (existsSync(folder)) return folder
  const building = `${folder}-${process.pid}`
  mkdirSync(building, { recursive: true })
  const input = execFileSync('git', ['archive', COMMITS[version]], { cwd: root, maxBuffer: 2 ** 28 })
  execFileSync('tar', ['-x'], { cwd: building, input })
  symlinkSync(join(root, 'node_modules'), join(building, 'node_modules'))
  execFileSync(process.execPath, ['services/build.mjs'], { cwd: building })
  // Another test may have got there first.
  if (existsSync(folder)) rmSync(building, { recursive: true })
  else renameSync(building, folder)
  return folder
}
