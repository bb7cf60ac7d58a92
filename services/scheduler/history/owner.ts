/** Names the process that holds a run, so that its neighbours need not wait out a lease to see that it has died. */
import { randomUUID } from 'node:crypto'
import { existsSync, readFileSync, readlinkSync } from 'node:fs'
import { hostname } from 'node:os'

const BOOT_ID = '/proc/sys/kernel/random/boot_id'

/** Where process ids mean the same as here. Containers can share a host name, and not their processes. */
const PLACE = existsSync(BOOT_ID)
  ? `${hostname()} ${readFileSync(BOOT_ID, 'utf8').trim()} ${readlinkSync('/proc/self/ns/pid')}`
  : hostname()

export function newOwner(): string {
  return `${process.pid}|${PLACE}|${randomUUID()}`
}

export function isKnownDead(owner: string): boolean {
  const [pid, place] = owner.split('|')
  if (place !== PLACE) return false
  try {
    process.kill(Number(pid), 0)
    return false
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'ESRCH'
  }
}
