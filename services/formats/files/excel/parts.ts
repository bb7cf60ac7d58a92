/** The fixed parts of a workbook that is written. */
import { escapedText } from './values.js'

const XML = '<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n'
const SCHEMAS = 'http://schemas.openxmlformats.org'
const MAIN = `xmlns="${SCHEMAS}/spreadsheetml/2006/main"`
const LINK = `${SCHEMAS}/officeDocument/2006/relationships`
const CONTENT = 'application/vnd.openxmlformats'

export const SHEET_PART = 'xl/worksheets/sheet1.xml'
export const SHEET_END = '</sheetData></worksheet>'

/** The style after that of a timestamp or a time shows its milliseconds too. */
export const STYLE = { header: 1, date: 2, timestamp: 3, time: 5 } as const
const TIME_FORMATS = ['yyyy-mm-dd', 'yyyy-mm-dd hh:mm:ss', 'yyyy-mm-dd hh:mm:ss.000', 'hh:mm:ss', 'hh:mm:ss.000']
const FIRST_FORMAT_ID = 164

function styles(): string {
  const formats = TIME_FORMATS.map((code, at) => `<numFmt numFmtId="${FIRST_FORMAT_ID + at}" formatCode="${code}"/>`)
  const style = (format: number, font: number): string =>
    `<xf numFmtId="${format}" fontId="${font}" fillId="0" borderId="0" xfId="0" applyNumberFormat="1" applyFont="1"/>`
  const cells = [style(0, 0), style(0, 1), ...TIME_FORMATS.map((_, at) => style(FIRST_FORMAT_ID + at, 0))]
  const font = '<sz val="11"/><name val="Calibri"/>'
  return [
    `<styleSheet ${MAIN}><numFmts count="${formats.length}">${formats.join('')}</numFmts>`,
    `<fonts count="2"><font>${font}</font><font><b/>${font}</font></fonts>`,
    '<fills count="2"><fill><patternFill patternType="none"/></fill><fill><patternFill patternType="gray125"/></fill></fills>',
    '<borders count="1"><border><left/><right/><top/><bottom/><diagonal/></border></borders>',
    '<cellStyleXfs count="1"><xf numFmtId="0" fontId="0" fillId="0" borderId="0"/></cellStyleXfs>',
    `<cellXfs count="${cells.length}">${cells.join('')}</cellXfs>`,
    '<cellStyles count="1"><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles></styleSheet>',
  ].join('')
}

function links(targets: Readonly<Record<string, string>>): string {
  const each = Object.entries(targets).map(
    ([kind, target], at) => `<Relationship Id="rId${at + 1}" Type="${LINK}/${kind}" Target="${target}"/>`,
  )
  return `<Relationships xmlns="${SCHEMAS}/package/2006/relationships">${each.join('')}</Relationships>`
}

export function otherParts(sheet: string): [name: string, xml: string][] {
  const content = (part: string, kind: string): string =>
    `<Override PartName="/${part}" ContentType="${CONTENT}-officedocument.spreadsheetml.${kind}+xml"/>`
  const parts = {
    '[Content_Types].xml': [
      `<Types xmlns="${SCHEMAS}/package/2006/content-types">`,
      `<Default Extension="rels" ContentType="${CONTENT}-package.relationships+xml"/>`,
      '<Default Extension="xml" ContentType="application/xml"/>',
      content('xl/workbook.xml', 'sheet.main'),
      content(SHEET_PART, 'worksheet'),
      content('xl/styles.xml', 'styles'),
      '</Types>',
    ].join(''),
    '_rels/.rels': links({ officeDocument: 'xl/workbook.xml' }),
    'xl/workbook.xml': `<workbook ${MAIN} xmlns:r="${LINK}"><bookViews><workbookView/></bookViews><sheets><sheet name="${escapedText(sheet)}" sheetId="1" r:id="rId1"/></sheets></workbook>`,
    'xl/_rels/workbook.xml.rels': links({ worksheet: 'worksheets/sheet1.xml', styles: 'styles.xml' }),
    'xl/styles.xml': styles(),
  }
  return Object.entries(parts).map(([name, xml]) => [name, XML + xml])
}

/** Up to the first row, which stays in view. */
export function sheetStart(widths: readonly number[]): string {
  const columns = widths.map((width, at) => `<col min="${at + 1}" max="${at + 1}" width="${width}" customWidth="1"/>`)
  const view =
    '<sheetViews><sheetView workbookViewId="0"><pane ySplit="1" topLeftCell="A2" activePane="bottomLeft" state="frozen"/></sheetView></sheetViews>'
  return `${XML}<worksheet ${MAIN}>${view}${columns.length > 0 ? `<cols>${columns.join('')}</cols>` : ''}<sheetData>`
}
