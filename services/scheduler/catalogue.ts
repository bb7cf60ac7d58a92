/** The workflows that are served, and their settings, kept up with their files. What breaks keeps its last good version. */
import { statSync } from 'node:fs'
import { messageOf, UsageError } from '../engine/errors.js'
import { findModule, importDefault, isBundled, listModules, type ModuleRef } from '../loader.js'
import type { Served } from './dispatcher.js'
import { type Entry, entryOf } from './entry.js'
import { resolveParams } from './params.js'
import { readSettings, type Settings } from './settings.js'
import { isWorkflow } from './workflow.js'

export interface CatalogueOptions {
  /** Names or paths. With none, the workflows under `topologies/`, or the bundled ones if it has none. */
  readonly modules: readonly string[]
  readonly settingsFile?: string
  readonly directory?: string
}

interface Loaded {
  readonly stamp: string
  readonly module: ModuleRef
  readonly value: unknown
}

export class Catalogue implements Served {
  entries: readonly Entry[] = []
  settings: Settings = {}
  problems: readonly string[] = []
  readonly #loaded = new Map<string, Loaded>()
  readonly #lastGood = new Map<string, Entry>()

  constructor(private readonly options: CatalogueOptions) {}

  /** Refuses a name that is not served. */
  entry(name: string): Entry {
    const entry = this.entries.find(({ workflow }) => workflow.name === name)
    if (entry) return entry
    const names = this.entries.map(({ workflow }) => workflow.name).join(', ')
    throw new UsageError([`There is no workflow "${name}". The workflows are: ${names}.`, ...this.problems].join('\n'))
  }

  async refresh(): Promise<void> {
    const { modules, settingsFile, directory } = this.options
    const problems: string[] = []
    try {
      this.settings = readSettings(settingsFile)
    } catch (error) {
      problems.push(messageOf(error))
    }
    const paths = [...listModules(directory).values()]
    const before = problems.length
    let entries = await this.#load(modules.length > 0 ? modules : paths.filter((path) => !isBundled(path)), problems)
    if (entries.length === 0 && problems.length === before)
      entries = await this.#load(paths.filter(isBundled), problems)
    this.entries = withoutClashes(entries, problems)
    this.problems = problems
  }

  /** What keeps a scheduler from doing as it was told, though each workflow could be run by hand. */
  schedulingProblems(): string[] {
    const { entries, settings, options } = this
    const problems = entries.flatMap(({ workflow, slots, params }) => {
      const { after } = workflow.options
      try {
        if (slots || after !== undefined) resolveParams(workflow, params)
      } catch (error) {
        return [
          `Workflow ${workflow.name} starts by itself, so its parameters need defaults or settings. ${messageOf(error)}`,
        ]
      }
      if (after === undefined || entries.some((other) => other.workflow.name === after)) return []
      return [`Workflow ${workflow.name} comes after "${after}", which is not among the workflows served.`]
    })
    const strangers = [
      ...Object.keys(settings.workflows ?? {}).filter(
        (name) => !entries.some(({ workflow }) => workflow.name === name),
      ),
      ...Object.keys(settings.groups ?? {}).filter((name) => !entries.some(({ group }) => group === name)),
    ]
    return problems.concat(strangers.map((name) => `${options.settingsFile} names "${name}", which is not served.`))
  }

  async #load(modules: readonly string[], problems: string[]): Promise<Entry[]> {
    const entries: Entry[] = []
    for (const name of modules) {
      await this.#import(name).catch((error) => problems.push(messageOf(error)))
      const { module, value } = this.#loaded.get(name) ?? {}
      if (!module || !isWorkflow(value)) continue
      try {
        this.#lastGood.set(name, entryOf(value, module, this.settings))
      } catch (error) {
        problems.push(messageOf(error))
      }
      const entry = this.#lastGood.get(name)
      if (entry) entries.push(entry)
    }
    return entries
  }

  async #import(name: string): Promise<void> {
    const known = this.#loaded.get(name)
    // Taken before compiling, so that an edit made meanwhile is seen the next time.
    const stamp = known?.module.files.map(stampOf).join() ?? ''
    if (known?.stamp === stamp) return
    const module = await findModule(name, 'workflow', this.options.directory)
    const value = await importDefault(module)
    // A workflow that has lost its export may be half way through being saved.
    const expected = this.options.modules.length > 0 || (value === undefined && isWorkflow(known?.value))
    if (expected && !isWorkflow(value)) {
      throw new UsageError(`${module.path} is not a workflow. It needs "export default workflow(...)".`)
    }
    this.#loaded.set(name, { stamp, module, value })
  }
}

function stampOf(path: string): string {
  const stats = statSync(path, { throwIfNoEntry: false })
  return `${stats?.ino} ${stats?.size} ${stats?.ctimeMs}`
}

/** Leaves out a second workflow of one name, and workflows that would start each other for ever. */
function withoutClashes(entries: readonly Entry[], problems: string[]): Entry[] {
  const named = (name: string | undefined): Entry | undefined => entries.find(({ workflow }) => workflow.name === name)
  return entries.filter((entry) => {
    const { name } = entry.workflow
    const first = named(name) as Entry
    if (first !== entry) {
      problems.push(`${first.module.path} and ${entry.module.path} both declare the workflow ${name}. Rename one.`)
      return false
    }
    const chain = [name]
    for (let at = named(entry.workflow.options.after); at && chain.length <= entries.length; ) {
      chain.push(at.workflow.name)
      if (at === entry) {
        problems.push(`Workflows form a cycle: ${chain.join(' comes after ')}. Remove one "after".`)
        return false
      }
      at = named(at.workflow.options.after)
    }
    return true
  })
}
