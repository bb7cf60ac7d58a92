/** What a run's process and its launcher say to each other. */
import type { Log } from '../../engine/diagnostics/log.js'
import type { ModuleRef } from '../../loader.js'
import type { RunOutcome, RunStart, RunStore } from '../run/scope.js'

export type ToRun =
  | { readonly kind: 'start'; readonly start: RunStart; readonly module: ModuleRef; readonly stateDir: string }
  | { readonly kind: 'drain' }
  | { readonly kind: 'stop'; readonly isHandOver: boolean }
  | { readonly kind: 'answer'; readonly id: number; readonly value?: unknown; readonly error?: string }

export type FromRun =
  | { readonly kind: 'outcome'; readonly outcome: RunOutcome }
  | { readonly kind: 'log'; readonly level: keyof Log; readonly fields: object; readonly message: string }
  | { readonly kind: 'call'; readonly id: number; readonly method: keyof RunStore; readonly args: unknown[] }
  | { readonly kind: 'guard'; readonly id: number; readonly millis: number; readonly error: string }
  | { readonly kind: 'unguard'; readonly id: number }
  | { readonly kind: 'stopping' }
