// Builds dist/: JavaScript for each source file, by esbuild, the console's bundle, and the declarations, by tsc.
import { execFileSync } from 'node:child_process'
import { copyFileSync, readdirSync, rmSync } from 'node:fs'
import { basename, join } from 'node:path'
import { build } from 'esbuild'

const CONSOLE = join('services', 'http', 'console')
const TEMPLATE = join('services', 'cli', 'template')
const BUNDLED = ['preact', 'uplot', '@dagrejs/dagre', '@dagrejs/graphlib']

const sources = ['services', 'schemas', 'topologies']
  .flatMap((folder) => readdirSync(folder, { recursive: true }).map((file) => join(folder, file)))
  .filter((file) => file.endsWith('.ts') && !file.endsWith('.d.ts'))
  .filter((file) => !file.startsWith(CONSOLE) && !file.startsWith(TEMPLATE))

rmSync('dist', { recursive: true, force: true })
await build({ entryPoints: sources, outdir: 'dist', outbase: '.', format: 'esm', platform: 'node', target: 'node20' })
await build({
  entryPoints: [join(CONSOLE, 'main.tsx')],
  outdir: 'dist/console',
  format: 'esm',
  bundle: true,
  minify: true,
})
for (const name of BUNDLED) copyFileSync(`node_modules/${name}/LICENSE`, `dist/console/LICENSE-${basename(name)}`)
execFileSync(process.execPath, ['node_modules/typescript/bin/tsc', '--emitDeclarationOnly', '--noCheck'], {
  stdio: 'inherit',
})
