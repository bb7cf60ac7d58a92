/**
 * Bundles the product with the simulation, and with stand-ins for lmdb, the lock and Node's promised timers and files. In one file no
 * import waits for the real disk, whose timing no seed could repeat.
 */
import { mkdirSync, mkdtempSync, readFileSync, rmSync } from 'node:fs'
import { createRequire } from 'node:module'
import { join } from 'node:path'
import { fileURLToPath, pathToFileURL } from 'node:url'
import { build, type Plugin } from 'esbuild'
import { builtRelease } from '../support/release.js'
import type { Edit } from './plants.js'

export type Simulation = typeof import('./index.js')

const here = (path: string) => fileURLToPath(new URL(path, import.meta.url))

function editing(edits: readonly Edit[], unmade: Set<Edit>): Plugin {
  return {
    name: 'edits',
    setup: (plugin) =>
      plugin.onLoad({ filter: /services.*\.ts$/ }, ({ path }) => {
        let contents = readFileSync(path, 'utf8')
        for (const edit of edits.filter(([file]) => path === here(`../../services/${file}`))) {
          if (contents.includes(edit[1])) unmade.delete(edit)
          contents = contents.replace(edit[1], edit[2])
        }
        return { contents, loader: 'ts' }
      }),
  }
}

export async function loadSimulation(edits: readonly Edit[] = []): Promise<Simulation> {
  // Inside the repository, where it finds the packages.
  mkdirSync(here('../../.cache'), { recursive: true })
  const folder = mkdtempSync(here('../../.cache/simulation-'))
  const outfile = join(folder, 'simulation.cjs')
  const unmade = new Set(edits)
  try {
    await build({
      ...{ entryPoints: [here('index.ts')], outfile, bundle: true, packages: 'external' },
      ...{ format: 'cjs', platform: 'node', target: 'node20', logLevel: 'error' },
      define: { 'import.meta.url': JSON.stringify(pathToFileURL(outfile).href) },
      alias: {
        tidemark: here('../../services/index.ts'),
        'tidemark-0.1.0': join(builtRelease('0.1.0'), 'services'),
        lmdb: here('stand-ins/lmdb.ts'),
        libsql: here('stand-ins/libsql.ts'),
        'node:fs/promises': here('stand-ins/files.ts'),
        'node:timers/promises': here('stand-ins/timers.ts'),
      },
      plugins: [editing(edits, unmade)],
    })
    for (const [file, from] of unmade) throw new Error(`${file} no longer has "${from}", so the bug cannot be planted.`)
    return createRequire(import.meta.url)(outfile)
  } finally {
    rmSync(folder, { recursive: true })
  }
}
