/** Sends plain-text mail through the server in TIDEMARK_SMTP_URL, for steps and alerts alike. */
import { readFile, stat } from 'node:fs/promises'
import { isIPv4, Socket } from 'node:net'
import { basename } from 'node:path'
import { unescape as unescapeQuery } from 'node:querystring'
import type { SMTPTransportOptions } from 'nodemailer'
import { messageOf, TidemarkError, UsageError } from '../../engine/diagnostics/errors.js'
import { fileFailure } from '../../formats/files/failure.js'
import { secretFrom } from '../../formats/secrets.js'
import { onAbort } from '../time/clock.js'

export interface MailMessage {
  readonly to: readonly string[]
  readonly subject: string
  readonly text: string
  /** Paths. */
  readonly attachments?: readonly string[]
}

/** Resolves with the message's id once the server has taken it for every recipient. */
export type Mailer = (message: MailMessage, signal: AbortSignal) => Promise<string>

const MOST_ATTACHED = 25 * 1024 * 1024
/** The length at which the library cuts its own. */
const ENCODED_WORD = 52
/** One bare address, so that text from a row or a parameter can add no recipient and no header. */
const ADDRESS = /^[^\s\p{Cc}"(),:;<>@[\\\]]+@[^\s\p{Cc}"(),:;<>@[\\\]]+$/u

export function checkAddress(what: string, address: unknown): string {
  if (typeof address === 'string' && address.length <= 254 && ADDRESS.test(address)) return address
  throw new UsageError(`${what}: ${JSON.stringify(address)} is not one bare address, such as ana@example.com.`)
}

export function serverOptions(text: string | undefined): SMTPTransportOptions {
  const url = text !== undefined && URL.canParse(text) ? new URL(text) : undefined
  if (!url || !/^smtps?:$/.test(url.protocol) || !url.hostname || url.pathname.length > 1 || url.search || url.hash) {
    throw new UsageError(
      'Mail needs TIDEMARK_SMTP_URL, such as smtp://user:password@host:587 or smtps://host, with any special character in the password percent-encoded.',
    )
  }
  const host = url.hostname.replace(/^\[|\]$/g, '')
  const isLocal = host === 'localhost' || host === '::1' || (isIPv4(host) && host.startsWith('127.'))
  const secure = url.protocol === 'smtps:'
  return {
    host,
    port: Number(url.port || (secure ? 465 : 587)),
    secure,
    auth: url.username ? { user: unescapeQuery(url.username), pass: unescapeQuery(url.password) } : undefined,
    // A password never crosses a network in the clear. A local relay's certificate is seldom one that could be checked.
    requireTLS: !isLocal && url.username !== '',
    ignoreTLS: isLocal,
  }
}

/** Refuses settings that could send nothing. */
export function mailerFrom(sender = process.env.TIDEMARK_MAIL_FROM): Mailer {
  const server = serverOptions(secretFrom('TIDEMARK_SMTP_URL'))
  if (!sender) throw new UsageError("Mail needs a sender. Put an address in TIDEMARK_MAIL_FROM, or in the step's from.")
  const from = checkAddress('The sender', sender)
  return async ({ to, subject, text, attachments = [] }, signal) => {
    if (to.length === 0) throw new UsageError('The message has no recipient.')
    // The library takes an object for a file or a URL to fetch.
    if (typeof subject !== 'string' || typeof text !== 'string')
      throw new UsageError('A subject and a text are strings.')
    const { createTransport } = await import('nodemailer')
    const { encodeWord } = await import('nodemailer/lib/mime-funcs')
    const line = subject.replace(/\p{Cc}+/gu, ' ')
    const mail = {
      from,
      to: to.map((address) => checkAddress('A recipient', address)),
      // A reader would decode what looks like an encoded word, unless it is itself encoded.
      subject: line.includes('=?') ? encodeWord(line, 'B', ENCODED_WORD) : line,
      text,
      attachments: await readAttachments(attachments),
      headers: { 'Auto-Submitted': 'auto-generated' },
    }
    // The library does not listen to it until it connects, and connects even one that has been destroyed.
    const socket = new Socket().on('error', () => {})
    socket.on('connect', () => signal.aborted && socket.destroy(new Error('it took too long')))
    const stopListening = onAbort(signal, () => socket.destroy(new Error('it took too long')))
    try {
      signal.throwIfAborted()
      const { messageId, accepted, rejected } = await createTransport({ ...server, socket }).sendMail(mail)
      if (rejected.length === 0) return messageId
      throw new Error(`it refused ${rejected.join(', ')}, and has sent it to ${accepted.join(', ')}`)
    } catch (error) {
      throw new TidemarkError(`The mail server did not take the message: ${messageOf(error)}`)
    } finally {
      stopListening()
    }
  }
}

async function readAttachments(paths: readonly string[]): Promise<{ filename: string; content: Buffer }[]> {
  if (!Array.isArray(paths)) throw new UsageError('Attachments are a list of paths.')
  const attachments = []
  let bytes = 0
  for (const path of paths) {
    try {
      const stats = await stat(path)
      bytes += stats.size
      if (!stats.isFile()) throw new TidemarkError(`Cannot attach ${path}: it is not a file.`)
      if (bytes > MOST_ATTACHED) throw new TidemarkError(`With ${path} the attachments are over 25 MiB. Mail a link.`)
      attachments.push({ filename: basename(path), content: await readFile(path) })
    } catch (error) {
      throw fileFailure('read', path, error)
    }
  }
  return attachments
}
