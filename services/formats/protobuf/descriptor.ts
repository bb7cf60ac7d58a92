/** A schema that was registered as a base64 `FileDescriptorProto`, as Confluent's Python and .NET clients do, as `.proto` text. */
import descriptor, {
  type IDescriptorProto,
  type IEnumDescriptorProto,
  type IFieldDescriptorProto,
  type IFileDescriptorProto,
} from 'protobufjs/ext/descriptor.js'
import { UsageError } from '../../engine/diagnostics/errors.js'

/** By `FieldDescriptorProto.Type`. */
const SCALARS =
  ' double float int64 uint64 int32 fixed64 fixed32 bool string group message bytes uint32 enum sfixed32 sfixed64 sint32 sint64'.split(
    ' ',
  )
const LABELS = ['', 'optional ', 'required ', 'repeated ']

/** Undefined for text, which always has a `;` or a brace. */
export function descriptorIn(text: string): IFileDescriptorProto | undefined {
  if (!/^[A-Za-z\d+/]+=*\s*$/.test(text)) return undefined
  const { FileDescriptorProto } = descriptor
  return FileDescriptorProto.toObject(FileDescriptorProto.decode(Buffer.from(text, 'base64')), { arrays: true })
}

export function printDescriptor(file: IFileDescriptorProto): string {
  const syntax = file.syntax || 'proto2'
  if (syntax === 'editions') throw new UsageError('A descriptor of a Protobuf edition is not read. Register its text.')
  const imports = ((file.dependency ?? []) as string[]).map((name, index) => {
    return `import ${file.publicDependency?.includes(index) ? 'public ' : ''}${JSON.stringify(name)};`
  })
  const blocks = [
    [`syntax = "${syntax}";`, ...(file.package ? [`package ${file.package};`] : [])],
    imports,
    ...(file.messageType ?? []).map((message) => messageLines(message, syntax === 'proto3')),
    ...(file.enumType ?? []).map(enumLines),
  ]
  return `${blocks.flatMap((lines) => (lines.length > 0 ? lines.join('\n') : [])).join('\n\n')}\n`
}

const block = (head: string, lines: readonly string[]): string[] => [
  `${head} {`,
  ...lines.map((line) => `  ${line}`),
  '}',
]

function enumLines({ name, value = [], options }: IEnumDescriptorProto): string[] {
  const alias = options?.allowAlias ? ['option allow_alias = true;'] : []
  return block(`enum ${name}`, [...alias, ...value.map((each) => `${each.name} = ${each.number ?? 0};`)])
}

function messageLines(message: IDescriptorProto, isProto3: boolean): string[] {
  const { name, field: fields = [], nestedType = [], enumType = [], oneofDecl = [] } = message
  const typeOf = ({ type = 0, typeName }: IFieldDescriptorProto): string => {
    if (SCALARS[type] === 'group') throw new UsageError(`${name} has a Protobuf group, which is not read.`)
    return typeName || SCALARS[type]
  }
  const oneofOf = (field: IFieldDescriptorProto): number | undefined =>
    field.proto3Optional ? undefined : field.oneofIndex
  const line = (field: IFieldDescriptorProto): string => {
    const entry = nestedType.find((each) => each.options?.mapEntry && field.typeName?.endsWith(`.${name}.${each.name}`))
    const isBare = oneofOf(field) !== undefined || (isProto3 && field.label === 1 && !field.proto3Optional)
    const type = entry
      ? `map<${entry.field?.map(typeOf).join(', ')}>`
      : `${isBare ? '' : LABELS[field.label ?? 1]}${typeOf(field)}`
    const packed = field.options?.packed
    return `${type} ${field.name} = ${field.number}${packed === undefined ? '' : ` [packed = ${packed}]`};`
  }
  const fieldLines = fields.flatMap((field) => {
    const oneof = oneofOf(field)
    if (oneof === undefined) return line(field)
    const members = fields.filter((other) => oneofOf(other) === oneof)
    return members[0] === field ? block(`oneof ${oneofDecl[oneof].name}`, members.map(line)) : []
  })
  const nested = nestedType.flatMap((each) => (each.options?.mapEntry ? [] : messageLines(each, isProto3)))
  return block(`message ${name}`, [...fieldLines, ...nested, ...enumType.flatMap(enumLines)])
}
