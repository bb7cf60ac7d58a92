import type { AddressInfo } from 'node:net'
import { buffer } from 'node:stream/consumers'
import PostalMime, { type Email } from 'postal-mime'
import { SMTPServer } from 'smtp-server'
import { onTestFinished } from 'vitest'

export const SMTP_PASSWORD = 'p@ss/word-of-mail'

/** A real SMTP server on loopback. It asks for a login, and refuses the recipients that start with "nobody". */
export async function startSmtp() {
  const received: (Email & { recipients: string[] })[] = []
  const server = new SMTPServer({
    allowInsecureAuth: true,
    disabledCommands: ['STARTTLS'],
    disableReverseLookup: true,
    closeTimeout: 100,
    onAuth: ({ password }, _, done) =>
      password === SMTP_PASSWORD ? done(null, { user: 'me' }) : done(new Error('No')),
    onRcptTo: ({ address }, _, done) => done(address.startsWith('nobody') ? new Error('No such user') : undefined),
    async onData(stream, { envelope }, done) {
      const mail = await PostalMime.parse(await buffer(stream))
      received.push({ ...mail, recipients: envelope.rcptTo.map(({ address }) => address) })
      done()
    },
  })
  server.on('error', () => {})
  await new Promise<void>((listening) => server.listen(0, '127.0.0.1', listening))
  onTestFinished(() => new Promise<void>((closed) => server.close(closed)))
  const { port } = server.server.address() as AddressInfo
  const env = {
    TIDEMARK_SMTP_URL: `smtp://me:${encodeURIComponent(SMTP_PASSWORD)}@127.0.0.1:${port}`,
    TIDEMARK_MAIL_FROM: 'tidemark@example.com',
  }
  return { received, env }
}
