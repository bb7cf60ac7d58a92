// A worker that sends itself a signal at one step of the first checkpoint with input in it. Arguments: SIGNAL STEP OPTIONS.
import { writeSync } from 'node:fs'
import { planOf } from '../../services/engine/builder/topology.js'
import { LiveJob } from '../../services/stream/live-job.js'
import { liveSettingsOf } from '../../services/stream/options.js'
import { ledger } from './ledger.js'

const [signal, fatalStep, options] = process.argv.slice(2)
let phase: 'waiting' | 'read' | 'armed' | 'spent' = 'waiting'
const topology = ledger(() => {
  if (phase === 'waiting') phase = 'read'
})
const plan = planOf(topology, {})
const say = (_: object, message: string) => void writeSync(1, `${message}\n`)
const log = { debug: say, info: say, warn: say, error: say }

new LiveJob({ topology, params: {} }, plan, liveSettingsOf(plan, JSON.parse(options)), log, (step, task) => {
  if (task !== 0) return
  // An earlier checkpoint may have been in flight while the input was read.
  if (phase === 'read' && step === 'snapshot') phase = 'armed'
  if (phase !== 'armed' || step !== fatalStep) return
  phase = 'spent'
  say({}, `Signalled at ${step}`)
  process.kill(process.pid, signal)
})
