import { once } from 'node:events'
import { type AddressInfo, connect, createServer, type Socket } from 'node:net'

export type Link = Awaited<ReturnType<typeof startLink>>

/** A port that passes connections on to another on loopback, until it is broken. */
export async function startLink(toPort: number) {
  const sockets = new Set<Socket>()
  let isBroken = false
  const server = createServer((near) => {
    if (isBroken) return void near.destroy()
    const far = connect(toPort, '127.0.0.1')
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
  }).listen(0, '127.0.0.1')
  await once(server, 'listening')
  const setBroken = (broken: boolean) => {
    isBroken = broken
    for (const socket of broken ? sockets : []) socket.destroy()
  }
  return {
    port: (server.address() as AddressInfo).port,
    setBroken,
    close() {
      setBroken(true)
      server.close()
    },
  }
}
