import { cpSync, existsSync, mkdtempSync, realpathSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { delimiter, dirname, join } from 'node:path'
import { afterAll } from 'vitest'
import { run } from '../../dev/kafka-jars.js'

/** Without what npm and vitest tell their children, which would change what an npm or a vitest below them does. */
export const USER_ENV: NodeJS.ProcessEnv = {
  ...Object.fromEntries(
    Object.entries(process.env).filter(([name]) => !/^(npm_|VITEST|NODE_ENV$|NODE_PATH$)/.test(name)),
  ),
  PATH: process.env
    .PATH!.split(delimiter)
    .filter((folder) => !folder.includes('node_modules'))
    .join(delimiter),
  npm_config_prefer_offline: 'true',
  npm_config_audit: 'false',
  NO_COLOR: '1',
}

/** Runs shell commands. A failure's message holds all that they printed. */
export function shell(script: string, cwd: string, env: NodeJS.ProcessEnv = {}) {
  return run('bash', ['-ec', script], { cwd, env: { ...USER_ENV, ...env } }).catch((error) => {
    throw Object.assign(error, { message: `${error.message}${error.stdout}` })
  })
}

/** Puts a program such as `node26`, and the npm that came with it, first on the PATH. */
export async function withNode(program: string): Promise<NodeJS.ProcessEnv> {
  const { stdout } = await run(program, ['-p', 'process.execPath'])
  return { PATH: dirname(realpathSync(stdout.trim())) + delimiter + USER_ENV.PATH }
}

/** A folder that lasts as long as the suite. */
export function suiteFolder(): string {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), 'tidemark-install-')))
  afterAll(() => rmSync(folder, { recursive: true, force: true }))
  return folder
}

/** What a clone would hold if the working tree were committed. Packing builds, which must not touch our own dist/. */
export async function copyCheckout(folder: string): Promise<void> {
  const { stdout } = await run('git', ['ls-files', '-z', '--cached', '--others', '--exclude-standard'])
  for (const path of stdout.split('\0').filter((each) => existsSync(each))) cpSync(path, join(folder, path))
}
