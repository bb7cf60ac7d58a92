import { once } from 'node:events'
import { connect, createServer, type Socket } from 'node:net'

export type Link = Awaited<ReturnType<typeof startLink>>

/** Passes connections from a port of another loopback address on to that port of 127.0.0.1, until it is broken. */
export async function startLink(host: string, port: number) {
  const sockets = new Set<Socket>()
  let isBroken = false
  const server = createServer((near) => {
    if (isBroken) return void near.destroy()
    const far = connect(port, '127.0.0.1')
    for (const [from, to] of [
      [near, far],
      [far, near],
    ]) {
      sockets.add(from.setNoDelay())
      from
        .on('error', () => {})
        .on('close', () => sockets.delete(from) && to.destroy())
        .pipe(to)
    }
  }).listen(port, host)
  await once(server, 'listening')
  const setBroken = (broken: boolean) => {
    isBroken = broken
    for (const socket of broken ? sockets : []) socket.destroy()
  }
  return {
    port,
    setBroken,
    close() {
      setBroken(true)
      server.close()
    },
  }
}
