/** Loads a module in a thread that is then thrown away, so that nothing at its top level can harm a scheduler. */
import { Worker } from 'node:worker_threads'
import { messageOf, TidemarkError, UsageError } from '../../engine/diagnostics/errors.js'
import type { ParamTexts } from '../../engine/plan/params.js'
import type { ModuleRef } from '../../loader.js'
import type { WorkflowOutline } from '../builder/outline.js'
import { Secrets } from '../run/secrets.js'
import type { ServedWorkflow } from './served-workflow.js'

export interface InspectRequest {
  readonly module: ModuleRef
  /** Values to try on the workflow's parameters, by the name of the workflow. */
  readonly params: Readonly<Record<string, ParamTexts | undefined>>
}

export interface Inspection {
  /** Null if the module's default export is no workflow. */
  readonly outline: WorkflowOutline | null
  /** Why the values will not do. */
  readonly refusal?: string
}

export type InspectResponse = Inspection | { readonly error: string }

const LOAD_LIMIT = 20_000

export async function inspect(question: InspectRequest): Promise<Inspection> {
  const { path, url } = question.module
  // What it prints is printed by each of its runs.
  const worker = new Worker(new URL('inspect-thread.js', import.meta.url), { workerData: question, stdout: true })
  let timer: NodeJS.Timeout | undefined
  const answer = await new Promise<InspectResponse>((resolve) => {
    const fail = (what: string): void => resolve({ error: `${path} failed while loading: ${what}` })
    worker.on('message', resolve)
    worker.on('error', (error) => fail(messageOf(error).replaceAll(url, path)))
    worker.on('exit', (status) => fail(`it called process.exit, or awaits what never comes (status ${status}).`))
    timer = setTimeout(() => fail(`it took over ${LOAD_LIMIT / 1000} s. Move that work into a step.`), LOAD_LIMIT)
  })
  clearTimeout(timer)
  // A thread that is in a system call ends only after it.
  worker.unref()
  void worker.terminate()
  if ('error' in answer) throw new TidemarkError(new Secrets(process.env).mask(answer.error))
  return answer
}

/** Refuses what a run of `entry` would refuse. Only the workflow's own code can tell a wrong value. */
export async function checkParams(entry: ServedWorkflow, params: ParamTexts): Promise<void> {
  const missing = missingParam(entry, params)
  if (missing) throw new UsageError(missing)
  if (Object.keys(params).length === 0) return
  const { refusal } = await inspect({ module: entry.module, params: { [entry.name]: params } })
  if (refusal) throw new UsageError(refusal)
}

export function missingParam({ params, settings }: ServedWorkflow, given: ParamTexts): string | undefined {
  const texts = { ...settings, ...given }
  const missing = params.find((param) => param.default === null && !Object.hasOwn(texts, param.name))
  return (
    missing && `The parameter "${missing.name}" is missing. Add --param ${missing.name}=VALUE, with ${missing.expects}.`
  )
}
