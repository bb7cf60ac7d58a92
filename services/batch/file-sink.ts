import { createEncoder, type OutputPlan } from '../formats/files/output.js'
import type { SinkDriver } from './ports.js'

/** Files and tables as a replay's sink. */
export const driver: SinkDriver<OutputPlan> = {
  url: import.meta.url,
  async encoders(plan) {
    const encode = await createEncoder(plan)
    return () => encode
  },
}
