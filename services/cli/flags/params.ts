import { readFileSync } from 'node:fs'
import type { Command } from 'commander'
import { parse } from 'dot-properties'
import { messageOf, UsageError } from '../../engine/diagnostics/errors.js'
import type { ParamTexts } from '../../engine/plan/params.js'
import { flag, type Pairs, pairsFlag } from './flag.js'

export interface ParamFlags {
  readonly param?: Pairs
  readonly params?: string
}

export function addParamFlags(command: Command): Command {
  return command
    .addOption(pairsFlag('--param <name=value>', 'set a parameter (repeatable)'))
    .addOption(flag('--params <file>', 'read parameters from a properties file; --param wins over it'))
}

export function paramsOf(flags: ParamFlags): ParamTexts {
  return {
    ...(flags.params === undefined ? {} : readProperties(flags.params)),
    ...Object.fromEntries(flags.param ?? []),
  }
}

function readProperties(path: string): ParamTexts {
  try {
    return parse(new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(path))) as ParamTexts
  } catch (error) {
    throw new UsageError(
      `Cannot read the parameters in ${path}, which must be a UTF-8 properties file: ${messageOf(error)}`,
    )
  }
}
