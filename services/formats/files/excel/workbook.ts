/** The parts of a workbook that its cells refer to. */
import { posix } from 'node:path'
import { unzipSync } from 'fflate'
import { SaxesParser } from 'saxes'
import { messageOf, TidemarkError } from '../../../engine/diagnostics/errors.js'
import type { ExcelFormat } from '../formats.js'
import type { InputFile } from '../read/contract.js'
import { readRange, sizeOf } from '../read/ranges.js'
import { type DateKind, dateKindOf, unescapedText } from './values.js'

/** Of the file, and of each part of it once it is unpacked. That is a few million cells. */
export const MAX_SHEET_BYTES = 256 * 1024 * 1024
const SLICE_BYTES = 256 * 1024

export type XmlAttributes = Readonly<Record<string, string | undefined>>

/** Names come without their prefixes. */
export interface XmlVisitor {
  open(name: string, attributes: XmlAttributes): void
  text?(text: string): void
  close?(name: string): void
}

export interface Sheet {
  /** The file and the sheet, for messages. */
  readonly place: string
  readonly xml: Uint8Array
  readonly strings: readonly string[]
  /** By a cell's style. */
  readonly dateKinds: readonly (DateKind | undefined)[]
  readonly countsFrom1904: boolean
}

/** Parses a slice each time it is advanced, and gives the bytes done. */
export function* visitXml(place: string, xml: Uint8Array, visitor: XmlVisitor): Generator<number> {
  const local = (name: string): string => name.slice(name.indexOf(':') + 1)
  const parser = new SaxesParser({ position: false })
  parser.on('opentag', ({ name, attributes }) => visitor.open(local(name), attributes as XmlAttributes))
  parser.on('text', (text) => visitor.text?.(text))
  parser.on('cdata', (text) => visitor.text?.(text))
  parser.on('closetag', ({ name }) => visitor.close?.(local(name)))
  parser.on('error', (error) => {
    throw new TidemarkError(`${place} is damaged: ${error.message}`)
  })
  const decoder = new TextDecoder()
  for (let at = 0; at < xml.length; at += SLICE_BYTES) {
    parser.write(decoder.decode(xml.subarray(at, at + SLICE_BYTES), { stream: true }))
    yield Math.min(xml.length, at + SLICE_BYTES)
  }
  parser.close()
}

/** `fits` tells the wanted sheet among several, if the format does not name it. */
export async function openSheet(file: InputFile, fits?: (sheet: Sheet) => boolean): Promise<Sheet> {
  const { path } = file
  const tooLarge = (): TidemarkError =>
    new TidemarkError(
      `${path} holds more than ${MAX_SHEET_BYTES / 2 ** 20} MiB in one sheet, the limit. Save it as CSV.`,
    )
  if (sizeOf(file) > MAX_SHEET_BYTES) throw tooLarge()
  const zip = await readRange(file, 0, sizeOf(file))
  if (zip.toString('hex', 0, 4) === 'd0cf11e0')
    throw new TidemarkError(`${path} has a password, or is in the older .xls format. Save it as .xlsx with none.`)

  const unpack = (part: string | undefined, most = MAX_SHEET_BYTES): Uint8Array | undefined => {
    const filter = ({ name, originalSize }: { name: string; originalSize: number }): boolean => {
      if (name.toLowerCase() !== part?.toLowerCase()) return false
      if (originalSize > MAX_SHEET_BYTES) throw tooLarge()
      return originalSize <= most
    }
    try {
      return Object.values(unzipSync(zip, { filter }))[0]
    } catch (error) {
      if (error instanceof TidemarkError) throw error
      throw new TidemarkError(`${path} is not an Excel workbook, or is cut short: ${messageOf(error)}.`)
    }
  }
  const visit = (part: string | undefined, visitor: XmlVisitor): void => {
    for (const _ of visitXml(path, unpack(part) ?? Buffer.from('<none/>'), visitor));
  }
  const elementsOf = (part: string | undefined): [name: string, attributes: XmlAttributes][] => {
    const found: [string, XmlAttributes][] = []
    visit(part, { open: (name, attributes) => found.push([name, attributes]) })
    return found
  }
  const linksOf = (part: string): { id?: string; kind: string; part: string }[] =>
    elementsOf(posix.join(posix.dirname(part), '_rels', `${posix.basename(part)}.rels`)).map(([, link]) => ({
      id: link.Id,
      kind: posix.basename(link.Type ?? ''),
      part: posix.resolve('/', posix.dirname(part), link.Target ?? '').slice(1),
    }))

  const book = linksOf('').find(({ kind }) => kind === 'officeDocument')?.part ?? 'xl/workbook.xml'
  const [links, elements] = [linksOf(book), elementsOf(book)]
  const sheets = elements.flatMap(([name, attributes]) => {
    const id = Object.entries(attributes).find(([key]) => key.endsWith(':id'))?.[1]
    const link = links.find((candidate) => candidate.id === id && candidate.kind === 'worksheet')
    return name === 'sheet' && link ? [{ name: attributes.name ?? '', state: attributes.state, part: link.part }] : []
  })
  const isEmpty = (part: string): boolean => {
    const small = unpack(part, SLICE_BYTES)
    return small !== undefined && !/<(?:\w+:)?(?:v|is)[ >]/.test(Buffer.from(small).toString('latin1'))
  }
  const strings: string[] = []
  visit(links.find(({ kind }) => kind === 'sharedStrings')?.part, stringsVisitor(strings))
  const dateKinds = dateKindsOf(elementsOf(links.find(({ kind }) => kind === 'styles')?.part))
  const { date1904 } = elements.find(([name]) => name === 'workbookPr')?.[1] ?? {}
  const open = ({ name, part }: (typeof sheets)[number]): Sheet => {
    const xml = unpack(part)
    if (!xml) throw new TidemarkError(`${path} is damaged: it lacks the cells of its sheet ${name}.`)
    return {
      place: `${path}, sheet ${name}`,
      xml,
      strings,
      dateKinds,
      countsFrom1904: date1904 === '1' || date1904 === 'true',
    }
  }

  const { sheet: wanted } = file.format as ExcelFormat
  const filled = wanted === undefined ? sheets.filter(({ part }) => !isEmpty(part)) : []
  const fitting = fits && filled.length > 1 ? filled.filter((sheet) => fits(open(sheet))) : []
  return open(chosen(path, [fitting, filled].find((some) => some.some(isVisible)) ?? sheets, wanted))
}

const isVisible = ({ state = 'visible' }: { readonly state?: string }): boolean => state === 'visible'

/** With several sheets, to take the first would drop the others' rows unseen, or read a cover page. */
function chosen<Entry extends { name: string; state?: string }>(path: string, sheets: Entry[], wanted?: string): Entry {
  if (sheets.length === 0) throw new TidemarkError(`${path} is not an Excel workbook: it has no sheet.`)
  const spelt = (name: string): string => name.trim().toLowerCase()
  const fitting = sheets.filter((sheet) =>
    wanted === undefined ? isVisible(sheet) : spelt(sheet.name) === spelt(wanted),
  )
  if (fitting.length === 1) return fitting[0]
  const names = sheets.map(({ name }) => name).join(', ')
  throw new TidemarkError(
    wanted === undefined
      ? `${path} has the sheets ${names}. Name one, as in ${path}#${sheets[0].name} or excel({ sheet }).`
      : `${path} has no sheet ${wanted}. Its sheets are ${names}.`,
  )
}

/** A string's runs are joined, and its phonetic guides are no part of it. */
function stringsVisitor(strings: string[]): XmlVisitor {
  let [text, isText, isGuide] = ['', false, false]
  return {
    open(name) {
      isGuide ||= name === 'rPh'
      isText = name === 't' && !isGuide
    },
    text(part) {
      if (isText) text += part
    },
    close(name) {
      isText = false
      if (name === 'rPh') isGuide = false
      if (name !== 'si') return
      strings.push(unescapedText(text))
      text = ''
    },
  }
}

function dateKindsOf(styles: readonly (readonly [string, XmlAttributes])[]): (DateKind | undefined)[] {
  const codes = new Map<string | undefined, string | undefined>()
  const kinds: (DateKind | undefined)[] = []
  let list = ''
  for (const [name, { numFmtId, formatCode }] of styles) {
    if (/^(?:numFmts|cellXfs|cellStyleXfs|dxfs)$/.test(name)) list = name
    if (name === 'numFmt' && list === 'numFmts') codes.set(numFmtId, formatCode)
    if (name === 'xf' && list === 'cellXfs') kinds.push(dateKindOf(Number(numFmtId), codes.get(numFmtId)))
  }
  return kinds
}
