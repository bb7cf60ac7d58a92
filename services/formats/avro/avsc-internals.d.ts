// The parts of avsc that Tidemark extends. Its version is pinned, and its main module would also load its RPC stack.

declare module 'avsc/lib/utils.js' {
  class Tap {
    constructor(buf: Buffer, pos: number)
    buf: Buffer
    pos: number
    isValid(): boolean
    readBoolean(): boolean
    readInt(): number
    readLong(): number
    readBytes(): Buffer
    readString(): unknown
    unpackLongBytes(): Buffer
  }
  const utils: { Tap: typeof Tap }
  export default utils
}

declare module 'avsc/lib/types.js' {
  export interface Options {
    registry: Record<string, Type>
    noAnonymousTypes: boolean
    omitRecordMethods: boolean
    typeHook(schema: unknown, options: Options): Type | undefined
  }

  /** Each property is there on the kinds of type that have it. */
  export class Type {
    constructor(schema: unknown, options: Options)
    static forSchema(schema: unknown, options: Options): Type
    readonly name: string
    readonly branchName: string
    readonly aliases: readonly string[]
    readonly doc?: string
    readonly fields: readonly { name: string; type: Type; aliases: readonly string[]; doc?: string }[]
    readonly types: readonly Type[]
    readonly itemsType: Type
    readonly valuesType: Type
    readonly symbols: readonly string[]
    readonly default?: string
    readonly size: number
    schema(): unknown
    createResolver(writer: Type, options: { ignoreNamespaces: boolean }): unknown
    toBuffer(value: unknown): Buffer
    _read(tap: unknown): unknown
  }

  const types: {
    Type: typeof Type
    builtins: Record<string, typeof Type> & { LongType: { __with(methods: object): Type } }
  }
  export default types
}
