// esbuild gives each set of entries that shares code a chunk of its own, which comes to over a hundred files for one replay. Each costs
// every thread a millisecond to load. So the modules that are always needed together are made to be reached by the same entries.
import { readFileSync } from 'node:fs'
import { relative, resolve, sep } from 'node:path'
import { build } from 'esbuild'

const USES = {
  api: ['index'],
  replay: ['batch/replay', 'batch/threads/executor', 'batch/connectors/file-source', 'batch/connectors/file-sink'],
  job: ['stream/run'],
  thread: ['stream/threads/stream-thread'],
}
/** Help and mistakes in a command need none of the rest. */
const LEFT_ALONE = 'services/cli/main.ts'
/** An entry that needs less than this share of a group takes only what it needs. */
const LEAST_SHARE = 1 / 4
const PART_OF_A_REPLAY = /^services\/(batch|formats\/(files|sql|s3))\//

/** Gives, by the path of an entry, the imports to add to it. */
async function addedImports(options) {
  const { inputs, outputs } = (await build({ ...options, write: false, metafile: true })).metafile
  const importsOf = (path, kind) => inputs[path].imports.filter((each) => each.kind === kind && each.path in inputs)
  const reachedFrom = (paths) => {
    const reached = new Set(paths)
    for (const path of reached) for (const next of importsOf(path, 'import-statement')) reached.add(next.path)
    return new Set([...reached].filter((path) => path.startsWith('services/')))
  }
  const named = (names) => reachedFrom(names.map((name) => `services/${name}.ts`))
  const entries = Object.values(outputs).flatMap(({ entryPoint }) => entryPoint ?? [])
  const [api, replay, job, thread] = Object.values(USES).map(named)
  const tests = [
    (path) => api.has(path) || (replay.has(path) && (job.has(path) || thread.has(path))),
    (path) => replay.has(path),
    (path) => job.has(path) && thread.has(path),
    (path) => thread.has(path),
  ]
  const groups = tests.map((test) => Object.keys(inputs).filter((path) => tests.find((each) => each(path)) === test))
  const importsFor = (entry) => {
    const reached = reachedFrom([entry])
    const isLoadedAnyway = (at) => at === 0 || (at === 1 && PART_OF_A_REPLAY.test(entry))
    const isNeeded = (group, at) =>
      group.filter((path) => reached.has(path)).length > (isLoadedAnyway(at) ? 0 : LEAST_SHARE * group.length)
    // One that imports the entry would close a circle.
    const paths = groups
      .filter(isNeeded)
      .flat()
      .filter((path) => !reachedFrom([path]).has(entry))
    return paths.map((path) => `import ${JSON.stringify(resolve(path))};`).join('')
  }
  return new Map(entries.filter((entry) => entry !== LEFT_ALONE).map((entry) => [entry, importsFor(entry)]))
}

/** The same options, of which the first plugin loads the source files, but for fewer chunks. */
export async function withFewChunks(options) {
  const added = await addedImports(options)
  const [loader, ...others] = options.plugins
  const adding = (load) => async (file) => {
    const loaded = await load(file)
    const imports = added.get(relative('.', file.path).replaceAll(sep, '/'))
    return imports
      ? { contents: `${loaded?.contents ?? readFileSync(file.path, 'utf8')}\n${imports}`, loader: 'ts' }
      : loaded
  }
  const setup = (plugin) => loader.setup({ ...plugin, onLoad: (filter, load) => plugin.onLoad(filter, adding(load)) })
  return { ...options, plugins: [{ ...loader, setup }, ...others] }
}
