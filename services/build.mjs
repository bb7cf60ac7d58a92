// Builds dist/: the product, the bundled topologies and the console, by esbuild, and the declarations, by tsc.
import { execFileSync } from 'node:child_process'
import { copyFileSync, readFileSync, rmSync } from 'node:fs'
import { basename, relative, sep } from 'node:path'
import { build, transform } from 'esbuild'
import { withFewChunks } from './build-chunks.mjs'
import { makeConstantsConstant } from './build-constants.mjs'

const NODE = { outdir: 'dist', outbase: '.', format: 'esm', platform: 'node', target: 'node20' }
/** What is loaded by its path. The rest is joined into chunks, as each file costs every thread a millisecond to load. */
const ENTRIES = [
  ...['index', 'testing', 'loader', 'program'],
  ...[
    'cli/main',
    'cli/commands/*',
    'cli/terminal/stall-thread',
    'cli/workflows/process-main',
    'scheduler/catalogue/inspect-thread',
    'stream/threads/thread-main',
  ],
  ...[
    'batch/replay',
    'batch/threads/thread-main',
    'batch/connectors/bindings',
    'batch/connectors/*-source',
    'batch/connectors/*-sink',
  ],
]
const IN_CONSOLE = ['preact', 'uplot', '@dagrejs/dagre', '@dagrejs/graphlib']

// Node 20 imports no TypeScript.
const compiled = await transform(readFileSync('services/module-urls.ts', 'utf8'), { loader: 'ts' })
const { keepModuleUrls } = await import(`data:text/javascript,${encodeURIComponent(compiled.code)}`)

/** A module finds entries by their place beside it, so its URL is the one that it would have as a file under dist/. */
function placeInDist(path) {
  const built = JSON.stringify(relative('.', path).replaceAll(sep, '/').replace(/ts$/, 'js'))
  return { url: '__url', banner: `import __dist from 'dist-url'; const __url = new URL(${built}, __dist).href;` }
}

/** Several entries share this module, so it lands in a chunk, and those lie directly in dist/. */
const distUrl = {
  name: 'dist-url',
  setup(plugin) {
    plugin.onResolve({ filter: /^dist-url$/ }, ({ path }) => ({ path, namespace: 'built' }))
    plugin.onLoad({ filter: /./, namespace: 'built' }, () => ({ contents: 'export default import.meta.url' }))
  },
}

/** Packages that every replay imports and few call, with the functions that are imported. Each loads at its first call. */
const ON_FIRST_CALL = { '@node-rs/crc32': ['crc32', 'crc32c'], 'dot-properties': ['parse'], picomatch: ['default'] }

const loadOnFirstCall = {
  name: 'first-call',
  setup(plugin) {
    plugin.onResolve({ filter: /^[^.]/ }, ({ path, kind }) =>
      kind === 'import-statement' && path in ON_FIRST_CALL ? { path, namespace: 'deferred' } : undefined,
    )
    plugin.onLoad({ filter: /./, namespace: 'deferred' }, ({ path }) => {
      const exported = ON_FIRST_CALL[path].map((name) => {
        const load = `load(${JSON.stringify(path)})${name === 'default' ? '' : `.${name}`}`
        return `let loaded_${name}; const call_${name} = (...given) => (loaded_${name} ??= ${load})(...given)
          export { call_${name} as ${name} }`
      })
      return { contents: [`import load from 'node-require'`, ...exported].join('\n') }
    })
  },
}

/** Node scans a CommonJS package's source for its exports before it imports it, which takes longer than running it. */
const requireCommonJs = {
  name: 'common-js',
  setup(plugin) {
    plugin.onResolve({ filter: /^(avsc|commander|kafkajs|libsql|lmdb|mysql2|pino)(\/|$)/ }, ({ path, kind }) =>
      kind === 'import-statement' ? { path, namespace: 'required' } : undefined,
    )
    plugin.onLoad({ filter: /./, namespace: 'required' }, ({ path }) => ({
      contents: `module.exports = require('node-require').default(${JSON.stringify(path)})`,
    }))
    plugin.onResolve({ filter: /^node-require$/ }, ({ path }) => ({ path, namespace: 'require' }))
    plugin.onLoad({ filter: /./, namespace: 'require' }, () => ({
      contents: `import { createRequire } from 'node:module'; export default createRequire(import.meta.url)`,
    }))
  },
}

/** WebAssembly is assembled here, so that users need no assembler. Such a module exports only bytes and plain data. */
const assembleWasm = {
  name: 'wasm',
  setup(plugin) {
    plugin.onLoad({ filter: /\.wasm\.ts$/ }, async ({ path }) => {
      const { outputFiles } = await build({ ...NODE, entryPoints: [path], bundle: true, write: false })
      const exported = Object.entries(await import(`data:text/javascript,${encodeURIComponent(outputFiles[0].text)}`))
      const codeOf = (value) => (value instanceof Uint8Array ? `new Uint8Array([${value}])` : JSON.stringify(value))
      return { contents: exported.map(([name, value]) => `export const ${name} = ${codeOf(value)}`).join('\n') }
    })
  },
}

rmSync('dist', { recursive: true, force: true })
const product = {
  ...NODE,
  entryPoints: ENTRIES.map((entry) => `services/${entry}.ts`),
  bundle: true,
  splitting: true,
  packages: 'external',
  plugins: [keepModuleUrls(placeInDist), assembleWasm, distUrl, loadOnFirstCall, requireCommonJs],
}
await build(await withFewChunks(product))
await makeConstantsConstant('dist')
await build({ ...NODE, entryPoints: ['schemas/**/*.ts', 'topologies/**/*.ts'] })
await build({
  entryPoints: ['services/http/console/main.tsx'],
  outdir: 'dist/console',
  format: 'esm',
  bundle: true,
  minify: true,
})
for (const name of IN_CONSOLE) copyFileSync(`node_modules/${name}/LICENSE`, `dist/console/LICENSE-${basename(name)}`)
execFileSync(process.execPath, ['node_modules/typescript/bin/tsc', '--emitDeclarationOnly', '--noCheck'], {
  stdio: 'inherit',
})
