/** XML, streamed: only the record being read is a tree. saxes reads no DTD, so no entity is fetched or expanded. */
import { SaxesParser, type SaxesTagNS } from 'saxes'
import { BadValueError, TidemarkError } from '../../../engine/diagnostics/errors.js'
import type { Row } from '../../../engine/records/schema.js'
import { MAX_NESTING } from '../../avro/limits.js'
import { parseRecordSchema } from '../../avro/parse.js'
import type { XmlFormat } from '../formats.js'
import { badRow } from '../read/bad-row.js'
import { byteChunks, nameOfFile, textChunks } from '../read/chunks.js'
import type { FileSplit, FormatReader, Receiver } from '../read/contract.js'
import { DEFAULT_MAX_ROW_BYTES, tooLong } from '../read/text-buffer.js'
import { Paths, XML_NAMESPACE, type XmlNode } from './paths.js'
import { checkXmlFields, looseRow, XmlRowReader } from './rows.js'

/** Input is parsed as a fragment, so that it may have many roots. These are saxes's objections to their prologs. */
const IN_PROLOG = /XML declaration|expected (?:one of|the name)|inappropriately located doctype/i

interface FoundRecord {
  readonly node: XmlNode
  readonly line: number
  readonly position: number
  readonly raw: string
}

export const xmlReader: FormatReader = {
  unit: () => 'record',

  async read(split, receiver, { fieldTracker }) {
    const format = split.file.format as XmlFormat
    const paths = new Paths(format, split.schema)
    const type = split.schema && parseRecordSchema(split.schema)
    if (type) checkXmlFields(paths, type)
    const typed = new XmlRowReader(paths, format, fieldTracker)
    let latest = ''
    receiver.takeRaw?.(() => latest.trim())
    for await (const records of recordsOf(split, paths, receiver)) {
      for (const { node, line, position, raw } of records) {
        latest = raw
        let row: Row
        try {
          row = type ? typed.record(type, node) : looseRow(node, paths)
        } catch (error) {
          if (!(error instanceof BadValueError)) throw error
          receiver.bad(badRow(split.file, line, position, raw.trim(), error))
          continue
        }
        receiver.row(row, position)
      }
    }
  },

  async lineOf(whole, position) {
    for await (const records of recordsOf(whole, new Paths(whole.file.format as XmlFormat, whole.schema))) {
      const found = records.find((record) => record.position === position)
      if (found) return found.line
    }
    return undefined
  },
}

const NONE: readonly XmlNode[] = []
/** An attribute's value is in quotes, so the spaces in it are meant. */
const KEEP_SPACES: readonly XmlNode[] = [
  { local: 'space', uri: XML_NAMESPACE, text: 'preserve', attributes: NONE, children: [] },
]

function attributesOf({ attributes }: SaxesTagNS): XmlNode[] {
  return Object.values(attributes)
    .filter(({ name, prefix }) => name !== 'xmlns' && prefix !== 'xmlns')
    .map(({ local, uri, value }) => ({ local, uri, text: value, attributes: KEEP_SPACES, children: [] }))
}

/** Parsed at a time. The trees of fewer records die young, which makes collecting them cheap. */
const PIECE = 8192

/** The records, a few at a time. */
async function* recordsOf(split: FileSplit, paths: Paths, receiver?: Receiver): AsyncIterable<FoundRecord[]> {
  const { file } = split
  const limit = file.format.maxRowBytes ?? DEFAULT_MAX_ROW_BYTES
  const parser = new SaxesParser({ xmlns: true, fragment: true })
  const fatal = (problem: string, at = parser.line): Error =>
    new TidemarkError(`${nameOfFile(file)}, line ${at}: ${problem}`)
  const open: XmlNode[] = []
  const others = new Set<string>()
  let found: FoundRecord[] = []
  let position = file.base
  /** Of the record being read, or 0. */
  let depth = 0
  let line = 1
  let nameEnd = 0
  /** The text from `heldFrom` on. The next record starts after `settled`. */
  let held = ''
  let heldFrom = 0
  let settled = 0

  parser.on('error', ({ message }) => {
    if (open.length === 0 && IN_PROLOG.test(message)) return
    const problem = message.replace(/^\d+:\d+: /, '')
    throw fatal(
      `this is not well-formed XML: ${problem}${/entity/.test(problem) ? ' Only the entities of XML itself are read; write & as &amp;.' : ''}`,
    )
  })
  parser.on('opentagstart', () => {
    nameEnd = parser.position
    // The parser has read one character past the name, which may have been a line end.
    if (depth === 0) line = parser.line - (parser.column === 0 ? 1 : 0)
  })
  parser.on('opentag', (tag) => {
    const attributes = parser.position === nameEnd ? NONE : attributesOf(tag)
    const node: XmlNode = { local: tag.local, uri: tag.uri, attributes, children: [], text: '' }
    if (depth > 0) open[open.length - 1].children.push(node)
    if (open.push(node) > MAX_NESTING) throw fatal(`elements are nested more than ${MAX_NESTING} levels deep.`)
    if (depth > 0) return
    if (paths.isRecord(open)) depth = open.length
    else {
      settled = parser.position
      if (open.length > 1 && others.size < 10) others.add(open.map(({ local }) => `/${local}`).join(''))
    }
  })
  const onText = (text: string): void => {
    if (depth > 0) open[open.length - 1].text += text
    else if (open.length === 0 && text.trim() !== '') throw fatal('this is not XML: it has text outside any element.')
  }
  parser.on('text', onText)
  parser.on('cdata', onText)
  parser.on('closetag', () => {
    const node = open.pop() as XmlNode
    if (depth > 0 && open.length >= depth) return
    if (parser.position - settled > limit) throw fatal(tooLong(limit), line)
    if (depth > 0)
      found.push({ node, line, position: ++position, raw: held.slice(settled - heldFrom, parser.position - heldFrom) })
    depth = 0
    settled = parser.position
  })

  for await (const text of textChunks(file, byteChunks(split, receiver))) {
    held = held.slice(settled - heldFrom) + text
    heldFrom = settled
    for (let at = 0; at < text.length; at += PIECE) {
      parser.write(text.slice(at, at + PIECE))
      yield found
      found = []
    }
    if (heldFrom + held.length - settled > limit) throw fatal(tooLong(limit), line)
  }
  parser.close()
  if (settled === 0) throw new TidemarkError(`${nameOfFile(file)} is empty: it has no element.`)
  const underKnownRoot = paths.rooted && [...others].every((path) => path.startsWith(`/${paths.record[0].local}/`))
  if (position === file.base && others.size > 0 && !underKnownRoot) {
    throw new TidemarkError(
      `${nameOfFile(file)} has no element ${paths.record.map(({ name }) => name).join('/')}. It has ${[...others].join(', ')}. Name a record's element with xml({ record }).`,
    )
  }
}
