import { getSystemErrorMap } from 'node:util'
import { messageOf, TidemarkError } from '../../engine/diagnostics/errors.js'

/** A failed system call in plain words. The product's own errors pass through. */
export function fileFailure(action: 'read' | 'write', path: string, error: unknown): TidemarkError {
  if (error instanceof TidemarkError) return error
  const { errno, syscall } = error as NodeJS.ErrnoException
  const reason = (syscall && errno && getSystemErrorMap().get(errno)?.[1]) || messageOf(error)
  return new TidemarkError(`Cannot ${action} ${path}: ${reason}.`, { cause: error })
}
