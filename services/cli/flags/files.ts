import { InvalidArgumentError, type Option } from 'commander'
import { UsageError } from '../../engine/diagnostics/errors.js'
import { FORMAT_NAMES } from '../../formats/files/format-table.js'
import type { IfExists } from '../../formats/files/formats.js'
import { flag, switchFlag } from './flag.js'

export interface IfExistsFlags {
  readonly append?: boolean
  readonly replace?: boolean
}

export function fileFormatFlag(side: 'in' | 'out'): Option {
  return flag(`--${side}-format <format>`, `the format of an ${side}put whose name does not tell it`).choices(
    FORMAT_NAMES,
  )
}

export function ifExistsFlags(): Option[] {
  return [
    switchFlag('--append', 'add to an output folder, table or topic that already holds data'),
    switchFlag('--replace', 'replace what an output folder or table holds'),
  ]
}

export function ifExistsOf({ append, replace }: IfExistsFlags): IfExists | undefined {
  if (append && replace) throw new UsageError('Give --append or --replace, not both.')
  return append ? 'append' : replace ? 'replace' : undefined
}

export function maxRejectedFlag(): Option {
  return flag(
    '--max-rejected <share>',
    "with --rejects, fail if more of a source's records are bad, such as 0.1 or 10% (default: 50%)",
  ).argParser((text) => {
    const share = text.endsWith('%') ? Number.parseFloat(text) / 100 : Number(text || Number.NaN)
    if (share >= 0 && share <= 1) return share
    throw new InvalidArgumentError('Give a share from 0 to 1, or from 0% to 100%.')
  })
}

export function quietFlag(): Option {
  return switchFlag('--quiet', 'show no progress and no summary')
}
