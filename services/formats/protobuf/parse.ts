import { createRequire } from 'node:module'
import protobuf, { type Root, type Type } from 'protobufjs'
import type { IDescriptorProto } from 'protobufjs/ext/descriptor.js'
import { messageOf, UsageError } from '../../engine/diagnostics/errors.js'
import type { Original } from '../schemas/languages.js'
import { descriptorIn, printDescriptor } from './descriptor.js'

const declaring = (where: string, body: string): string => `syntax = "proto3"; package ${where}; ${body}`

/** A registry lists no reference for these, nor for Google's own, which protobufjs has. */
const BUILT_IN = new Map([
  ['confluent/meta.proto', declaring('confluent', '')],
  ...['type', 'types'].map((folder): [string, string] => [
    `confluent/${folder}/decimal.proto`,
    declaring('confluent.type', 'message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }'),
  ]),
  ...Object.entries({
    date: 'message Date { int32 year = 1; int32 month = 2; int32 day = 3; }',
    decimal: 'message Decimal { string value = 1; }',
    latlng: 'message LatLng { double latitude = 1; double longitude = 2; }',
    money: 'message Money { string currency_code = 1; int64 units = 2; int32 nanos = 3; }',
    timeofday: 'message TimeOfDay { int32 hours = 1; int32 minutes = 2; int32 seconds = 3; int32 nanos = 4; }',
  }).map(([name, body]): [string, string] => [`google/type/${name}.proto`, declaring('google.type', body)]),
])
const DESCRIPTOR = 'google/protobuf/descriptor.proto'

export function fileText(text: string): string {
  const file = descriptorIn(text)
  return file ? printDescriptor(file) : text
}

function parseInto(root: Root, name: string, text: string): { package?: string; imports: string[] } {
  try {
    const parsed = protobuf.parse(fileText(text), root, { keepCase: true, alternateCommentMode: true })
    return { package: parsed.package, imports: [...(parsed.imports ?? []), ...(parsed.weakImports ?? [])] }
  } catch (error) {
    throw new UsageError(`${name} is not valid Protobuf: ${messageOf(error)}`)
  }
}

export function referencesIn(text: string): string[] {
  const { imports } = parseInto(new protobuf.Root(), 'The schema', text)
  return imports.filter((name) => !BUILT_IN.has(name) && name !== DESCRIPTOR && !protobuf.common.get(name))
}

export function rootOf({ root: first, files }: Original): Root {
  const root = new protobuf.Root()
  const names = new Set([first])
  for (const name of names) {
    const json =
      name === DESCRIPTOR
        ? createRequire(import.meta.url)('protobufjs/google/protobuf/descriptor.json')
        : protobuf.common.get(name)
    const text = BUILT_IN.get(name) ?? (Object.hasOwn(files, name) ? files[name] : undefined)
    if (json) root.addJSON(json.nested)
    else if (text === undefined) throw new UsageError(`${first} needs ${name}, which is not among its references.`)
    else for (const other of parseInto(root, name, text).imports) names.add(other)
  }
  try {
    return root.resolveAll() as Root
  } catch (error) {
    throw new UsageError(`${first} is not valid Protobuf: ${messageOf(error)}`)
  }
}

interface Declared {
  readonly name: string
  readonly nested: readonly Declared[]
}

/**
 * The full name of each message of a text, by the indexes that Confluent's framing has for it, as `0.2`. They count what the registry's
 * own form of the schema declares: in a descriptor, that includes a hidden message for each map.
 */
export function messagesIn(name: string, text: string): Map<string, string> {
  const ofDescriptor = ({ name = '', nestedType = [] }: IDescriptorProto): Declared => ({
    name,
    nested: nestedType.map(ofDescriptor),
  })
  const within = (scope: protobuf.NamespaceBase): Declared[] =>
    scope.nestedArray.flatMap((each) =>
      each instanceof protobuf.Type ? { name: each.name, nested: within(each) } : [],
    )
  const root = new protobuf.Root()
  const where = parseInto(root, name, text).package
  const outermost = descriptorIn(text)?.messageType?.map(ofDescriptor) ?? within(where ? root.define(where) : root)
  const list = (all: readonly Declared[], path: string, prefix: string): [string, string][] =>
    all.flatMap(({ name, nested }, index) => [
      [path + index, prefix + name],
      ...list(nested, `${path}${index}.`, `${prefix}${name}.`),
    ])
  return new Map(list(outermost, '', where ? `${where}.` : ''))
}

export const fullNameOfMessage = (type: Pick<Type, 'fullName'>): string => type.fullName.slice(1)
