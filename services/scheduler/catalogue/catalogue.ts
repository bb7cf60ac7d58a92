/** The workflows that are served, and their settings, kept up with their files. What breaks keeps its last good version. */
import { parse } from 'node:path'
import { setTimeout } from 'node:timers/promises'
import { inParallel } from '../../engine/concurrency/in-parallel.js'
import { messageOf, UsageError } from '../../engine/diagnostics/errors.js'
import { isBundled, listModules } from '../../loader.js'
import { textsOf } from '../builder/params.js'
import type { Served } from '../dispatch/limits.js'
import { type ServedByModule, withoutConflicts } from './conflicts.js'
import { missingParam } from './inspect.js'
import { type ServedWorkflow, servedWorkflowOf } from './served-workflow.js'
import { readSettings, type SchedulerSettings } from './settings.js'
import { WatchedModule } from './watched-module.js'

export interface CatalogueOptions {
  /** Names or paths. With none, the workflows under `topologies/`. */
  readonly modules: readonly string[]
  readonly settingsFile?: string
  readonly directory?: string
}

/** Each takes a thread. */
const LOADED_AT_ONCE = 4

export class Catalogue implements Served {
  entries: readonly ServedWorkflow[] = []
  settings: SchedulerSettings = {}
  problems: readonly string[] = []
  readonly #modules = new Map<string, WatchedModule>()
  #served: ServedByModule = new Map()

  constructor(private readonly options: CatalogueOptions) {}

  /** Refuses a name that is not served. */
  entry(name: string): ServedWorkflow {
    const entry = this.entries.find((other) => other.name === name)
    if (entry) return entry
    const names = this.entries.map((other) => other.name).join(', ')
    const known = names ? `The workflows are: ${names}.` : 'There is none under topologies/.'
    throw new UsageError([`There is no workflow "${name}". ${known}`, ...this.problems].join('\n'))
  }

  /** A module that takes longer than `patience` to load is taken up by a later call. */
  async refresh(patience?: number): Promise<void> {
    const { modules, settingsFile, directory } = this.options
    const problems: string[] = []
    try {
      this.settings = readSettings(settingsFile)
    } catch (error) {
      problems.push(messageOf(error))
    }
    const keys = modules.length > 0 ? modules : [...listModules(directory).values()].filter((path) => !isBundled(path))
    for (const key of this.#modules.keys()) if (!keys.includes(key)) this.#modules.delete(key)
    for (const key of keys) if (!this.#modules.has(key)) this.#modules.set(key, new WatchedModule(key, directory))
    const own = Object.entries(this.settings.workflows ?? {})
    const params = Object.fromEntries(own.map(([name, { params }]) => [name, textsOf(params)]))
    await inParallel(this.#modules.values(), LOADED_AT_ONCE, async (module) => {
      const loading = module.refresh(params)
      await (patience === undefined ? loading : Promise.race([loading, setTimeout(patience, null, { ref: false })]))
    })

    const wanted = new Map<string, ServedWorkflow>()
    for (const key of keys) {
      const entry = this.#versionOf(key, problems)
      if (entry) wanted.set(key, entry)
    }
    this.#served = withoutConflicts(this.#served, wanted, problems)
    this.entries = [...this.#served.values()]
    this.problems = problems
  }

  /** What keeps a scheduler from doing as it was told, though each workflow could be run by hand. */
  schedulingProblems(): string[] {
    const { entries, settings, options } = this
    const isServed = (name: string): boolean => entries.some((entry) => entry.name === name)
    const problems = entries.flatMap((entry) => [
      ...[unstartable(entry) ?? []].flat(),
      ...[entry.after ?? [], entry.awaits]
        .flat()
        .filter((name) => !isServed(name))
        .map((name) => `${entry.module.path}: workflow ${entry.name} waits for "${name}", which is not served.`),
    ])
    const strangers = [
      ...Object.keys(settings.workflows ?? {}).filter((name) => !isServed(name)),
      ...Object.keys(settings.groups ?? {}).filter((name) => !entries.some(({ group }) => group === name)),
    ]
    return problems.concat(strangers.map((name) => `${options.settingsFile} names "${name}", which is not served.`))
  }

  /** The newest version of a module's workflow that is sound by itself. */
  #versionOf(key: string, problems: string[]): ServedWorkflow | undefined {
    const { loaded, problem } = this.#modules.get(key) as WatchedModule
    const served = this.#served.get(key)
    const keepServed = (why: string): ServedWorkflow | undefined => {
      problems.push(why)
      return served
    }
    if (problem !== undefined) problems.push(problem)
    if (!loaded) return served
    const { module, outline, refusal } = loaded
    if (!outline) {
      if (!served && this.options.modules.length === 0) return undefined
      return keepServed(`${module.path} is not a workflow. It needs "export default workflow(...)".`)
    }
    const original = [...this.#modules].find(([other, { loaded }]) => !loaded && parse(other).name === outline.name)
    if (original && served?.name !== outline.name) {
      return keepServed(
        `${module.path} declares the workflow ${outline.name}, which may be ${original[0]}'s. Mend that, or rename one.`,
      )
    }
    if (refusal) return keepServed(`${this.options.settingsFile} does not fit ${module.path}: ${refusal}`)
    try {
      const entry = servedWorkflowOf(outline, module, this.settings)
      const why = unstartable(entry)
      return why && served && !unstartable(served) ? keepServed(why) : entry
    } catch (error) {
      return keepServed(`${module.path}: ${messageOf(error)}`)
    }
  }
}

function unstartable(entry: ServedWorkflow): string | undefined {
  const missing = (entry.slots || entry.after !== null || entry.onFile) && missingParam(entry, {})
  if (!missing) return undefined
  return `${entry.module.path}: workflow ${entry.name} starts by itself, so its parameters need defaults or settings. ${missing}`
}
