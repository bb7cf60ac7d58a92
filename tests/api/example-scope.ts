/** The names that an `@example` of the public API may use without declaring them, beside the package's own exports. */
import type * as tidemark from 'tidemark'
import type { TestDriver } from 'tidemark/testing'

declare global {
  type Order = { id: number; ts: number; user: string; item: string; status: string; cents: number }
  const Order: tidemark.Schema<Order>
  const order: Order

  const t: tidemark.TopologyBuilder
  const orders: tidemark.Stream<Order>
  const refunds: tidemark.Stream<Order>
  const clicks: tidemark.Stream<{ ts: number; user: string; page: string }>
  const users: tidemark.Table<{ id: string; country: string }>
  const accounts: tidemark.Table<{ id: number; user: string; status: string; cents: number }>
  function riskOf(order: Order, signal: AbortSignal): Promise<number>

  const ctx: tidemark.ProcessContext<unknown, tidemark.Row, { user: string }>
  const basket: tidemark.StateMap<string, number>
  const recent: tidemark.StateList<Order>

  const revenue: tidemark.Topology
  const kafka: tidemark.RunOptions['kafka']
  const job: tidemark.RunningJob
  const running: tidemark.Replay
  const driver: TestDriver

  const w: tidemark.WorkflowBuilder<unknown>
  const step: tidemark.StepContext<unknown>
  const fetched: tidemark.Step

  const expect: typeof import('vitest').expect
  const readFile: typeof import('node:fs/promises').readFile
}
