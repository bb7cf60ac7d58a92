import { asTopology, planOf, type Topology } from './engine/builder/topology.js'
import type { ParamTexts } from './engine/plan/params.js'
import type { Plan } from './engine/plan/plan.js'
import { findModule, importDefault, type ModuleRef } from './loader.js'

/** A topology with its parameters. One in a module is plain data, from which every thread makes the same plan. */
export type Program =
  | { readonly module: ModuleRef; readonly params: ParamTexts }
  | { readonly topology: Topology; readonly params: ParamTexts }

export async function programOf(topology: string | Topology, params: ParamTexts = {}): Promise<Program> {
  return typeof topology === 'string'
    ? { module: await findModule(topology, 'topology'), params }
    : { topology, params }
}

export async function loadPlan(program: Program): Promise<Plan> {
  const topology =
    'module' in program ? asTopology(await importDefault(program.module), program.module.path) : program.topology
  const plan = planOf(topology, program.params)
  return 'module' in program ? Object.assign(plan, { code: program.module.code }) : plan
}
