import { readdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect } from 'vitest'
import { scratch } from '../stream/support.js'
import { shell, withNode } from './support.js'

/** Node 20 and the current LTS, each in a folder with the npm that comes with it. */
export const NODES = ['node20', 'node26']
export const INSTALL_MS = 600_000

export async function expectCandles(command: string, folder: string, env: NodeJS.ProcessEnv) {
  writeFileSync(join(folder, 'trades.csv'), 'symbol,ts,price,size\nIBM,1000,3,10\nIBM,2000,5,20\n')
  const { stdout } = await shell(`${command} replay candles --in trades=trades.csv --out candles=-`, folder, env)
  expect(JSON.parse(stdout)).toMatchObject({ symbol: 'IBM', open: 3, close: 5, volume: 30 })
}

export function expectNothingBuilt(folder: string, log: string) {
  expect(log).not.toMatch(/gyp (info|ERR)|node-gyp rebuild|\[esbuild\]/)
  const files = readdirSync(join(folder, 'node_modules'), { recursive: true, encoding: 'utf8' })
  expect(files.filter((file) => /config\.gypi$|build\/Release|downloaded-/.test(file))).toEqual([])
}

/** Installs into an empty folder, and runs candles there. */
export async function install(source: string, node: string) {
  const [folder, env] = [scratch(), await withNode(node)]
  writeFileSync(join(folder, 'package.json'), '{ "type": "module" }')
  const { stdout, stderr } = await shell(`npm install --foreground-scripts '${source}'`, folder, env)
  expectNothingBuilt(folder, stdout + stderr)
  await expectCandles('npx tidemark', folder, env)
  return { folder, env, stderr }
}
