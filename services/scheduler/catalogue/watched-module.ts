/** One module, loaded again when its files or the settings' parameters change. */
import { statSync } from 'node:fs'
import { messageOf } from '../../engine/diagnostics/errors.js'
import { findModule, type ModuleRef } from '../../loader.js'
import { type Inspection, type InspectRequest, inspect } from './inspect.js'

export interface Loaded extends Inspection {
  readonly module: ModuleRef
}

const LEAST_PAUSE = 2000

export class WatchedModule {
  /** The last version that loaded. */
  loaded: Loaded | undefined
  /** Why the present version does not. */
  problem: string | undefined
  #files: readonly string[] = []
  #stamp: string | undefined
  #answered: string | undefined
  #retryAt = Number.POSITIVE_INFINITY
  #loading: Promise<void> | undefined

  constructor(
    private readonly name: string,
    private readonly directory: string | undefined,
  ) {}

  refresh(params: InspectRequest['params']): Promise<void> {
    this.#loading ??= this.#load(params).finally(() => {
      this.#loading = undefined
    })
    return this.#loading
  }

  async #load(params: InspectRequest['params']): Promise<void> {
    // Taken before compiling, so that an edit made meanwhile is seen the next time.
    const stamp = JSON.stringify([this.#files.map(fileStamp), params])
    if (stamp === this.#stamp && Date.now() < this.#retryAt) return
    this.#stamp = stamp
    const startedAt = Date.now()
    try {
      const module = await findModule(this.name, 'workflow', this.directory)
      this.#files = module.files
      const question = JSON.stringify([module.url, params])
      if (question === this.#answered && this.problem === undefined) return
      this.loaded = { module, ...(await inspect({ module, params })) }
      this.#answered = question
      this.problem = undefined
      this.#retryAt = Number.POSITIVE_INFINITY
    } catch (error) {
      this.problem = messageOf(error)
      // The cause may lie outside its files: a missing package, or something that its top level reads.
      this.#retryAt = Date.now() + Math.max(LEAST_PAUSE, 5 * (Date.now() - startedAt))
    }
  }
}

function fileStamp(path: string): string {
  const stats = statSync(path, { throwIfNoEntry: false })
  return `${stats?.ino} ${stats?.size} ${stats?.ctimeMs}`
}
