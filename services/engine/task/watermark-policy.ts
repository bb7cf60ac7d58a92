/** Which watermarks a task sends to a stage. Each costs a message to every task, so one is sent only when it can release something. */
import { firstTimeDependent, type Plan, type Stage, timedInputs } from '../plan/plan.js'
import { windowMath } from '../time/window-math.js'
import { isFixed } from '../time/windows.js'

/** How far an origin's rows have come in one task. */
export interface Frontier {
  readonly watermark: number
  readonly greatest: number
}

/** What to send for an input whose origins have come so far, and which was last sent `sent`. Undefined if nothing is due. */
export type DueFrontier = (input: number, sent: number, origins: readonly Frontier[]) => Frontier | undefined

export function watermarkPolicy(stage: Stage, plan: Plan): DueFrontier {
  const canRelease = releaseCheck(stage, plan)
  return (input, sent, origins) => {
    const watermark = Math.min(...origins.map((origin) => origin.watermark))
    if (watermark <= sent || (watermark < Infinity && !canRelease(sent, watermark))) return undefined
    const isTimed = input < timedInputs(stage.step)
    return { watermark, greatest: isTimed ? Math.max(...origins.map((origin) => origin.greatest)) : -Infinity }
  }
}

function releaseCheck(
  { id, step, kind, timeDependent }: Stage,
  plan: Plan,
): (sent: number, watermark: number) => boolean {
  if (kind === 'ordered' || (kind === 'table' && timeDependent)) return () => true
  if (kind === 'lookup') {
    const needed = firstTimeDependent(plan, id).length > 0
    return () => needed
  }
  if (step.kind !== 'aggregate' || !isFixed(step.window)) return () => false
  const math = windowMath(step.window)
  return (sent, watermark) => sent === -Infinity || math.nextEnd(sent) <= watermark
}
