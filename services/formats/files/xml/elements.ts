/** Elements to be written, and their text. */
import { BadValueError } from '../../../engine/diagnostics/errors.js'
import { INSTANCE_NAMESPACE, NAME, type PathStep } from './paths.js'

const IS_NAME = new RegExp(`^${NAME}$`, 'u')
const NOT_XML = /[^\t\n\r\x20-\ud7ff\ue000-\ufffd\u{10000}-\u{10ffff}]/u
const ESCAPES: Readonly<Record<string, string>> = {
  '&': '&amp;',
  '<': '&lt;',
  '>': '&gt;',
  '"': '&quot;',
  '\t': '&#9;',
  '\n': '&#10;',
  '\r': '&#13;',
}

export function isName(name: string): boolean {
  return IS_NAME.test(name)
}

function escaped(text: string, special: RegExp): string {
  if (NOT_XML.test(text)) throw new BadValueError('holds a control character, which XML cannot', undefined, text)
  return text.replace(special, (character) => ESCAPES[character])
}

export class Element {
  private readonly attributes = new Map<string, string>()
  private readonly children: Element[] = []
  private text = ''

  constructor(
    readonly name: string,
    readonly step?: PathStep,
  ) {
    if (step?.where) this.setAttribute(step.where.local, step.where.text)
  }

  setAttribute(name: string, value: string): this {
    this.attributes.set(name, escaped(value, /[&<>"\t\n\r]/g))
    return this
  }

  setText(text: string): void {
    if (text !== text.trim()) this.setAttribute('xml:space', 'preserve')
    this.text = escaped(text, /[&<>\r]/g)
  }

  setNil(): void {
    this.setAttribute('xmlns:xsi', INSTANCE_NAMESPACE).setAttribute('xsi:nil', 'true')
  }

  add(name: string, step?: PathStep): Element {
    const child = new Element(name, step)
    this.children.push(child)
    return child
  }

  /** The child that the step leads to, which fields with the same step share. */
  child(step: PathStep): Element {
    const isSame = ({ name, step: own }: Element): boolean =>
      name === step.name && own?.index === step.index && own?.where?.text === step.where?.text
    return this.children.find(isSame) ?? this.add(step.name, step)
  }

  get startTag(): string {
    let tag = `<${this.name}`
    for (const [name, value] of this.attributes) tag += ` ${name}="${value}"`
    return `${tag}>`
  }

  /** Whole lines, indented by `indent`. Beside text, spaces would be text too, so there are none. */
  print(indent: string | undefined): string {
    const spread = indent !== undefined && this.text === '' && this.children.length > 0
    const inner = this.children.map((child) => child.print(spread ? `${indent}  ` : undefined)).join('')
    const element = `${this.startTag}${this.text}${spread ? `\n${inner}${indent}` : inner}</${this.name}>`
    return indent === undefined ? element : `${indent}${element}\n`
  }
}
