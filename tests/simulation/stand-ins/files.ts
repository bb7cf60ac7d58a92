/** In place of node:fs/promises, whose work on other threads no seed could time. Each call takes a turn, so a process can die between two. */
import fs from 'node:fs'
import { setImmediate as nextTurn } from './timers.js'

const inTurn =
  (work: (...given: any[]) => unknown) =>
  async (...given: unknown[]) => {
    await nextTurn()
    return work(...given)
  }

export const { open } = fs.promises
export const mkdir = inTurn(fs.mkdirSync)
export const readdir = inTurn(fs.readdirSync)
export const readFile = inTurn(fs.readFileSync)
export const rename = inTurn(fs.renameSync)
export const rm = inTurn(fs.rmSync)
export const rmdir = inTurn(fs.rmdirSync)
export const stat = inTurn(fs.statSync)
export const writeFile = inTurn((path, bytes) => fs.writeFileSync(path, bytes))
