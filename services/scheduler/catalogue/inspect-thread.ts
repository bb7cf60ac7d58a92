/** The main module of the thread that `inspect` starts. */
import { setImmediate } from 'node:timers/promises'
import { parentPort, workerData } from 'node:worker_threads'
import { messageOf, UsageError } from '../../engine/diagnostics/errors.js'
import { refuseUnknownParams, resolveParam } from '../../engine/plan/params.js'
import { importDefault } from '../../loader.js'
import { outlineOfWorkflow } from '../builder/outline.js'
import { isWorkflow } from '../builder/workflow.js'
import type { Inspection, InspectRequest, InspectResponse } from './inspect.js'

async function answer({ module, params }: InspectRequest): Promise<Inspection> {
  const value = await importDefault(module)
  // A promise that it rejected and left is reported in this turn.
  await setImmediate()
  if (!isWorkflow(value)) return { outline: null }
  const outline = structuredClone(outlineOfWorkflow(value))
  const declared = value.options.params ?? {}
  const texts = (Object.hasOwn(params, value.name) && params[value.name]) || {}
  try {
    refuseUnknownParams(`Workflow ${value.name}`, Object.keys(declared), texts)
    for (const name of Object.keys(texts)) resolveParam(name, declared[name], texts)
    return { outline }
  } catch (error) {
    if (error instanceof UsageError) return { outline, refusal: error.message }
    throw error
  }
}

const question: InspectRequest = workerData
const reply: InspectResponse = await answer(question).catch((error) => {
  const { path } = question.module
  const message = messageOf(error)
  return { error: message.startsWith(path) ? message : `${path}: ${message}` }
})
parentPort?.postMessage(reply)
