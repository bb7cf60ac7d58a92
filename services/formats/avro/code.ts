/** Builds a function from source text. Nothing from a schema enters the text but numbers and names from `quote`. */
export class Code {
  private readonly bound = new Map<unknown, string>()
  private readonly functions = new Map<unknown, string>()
  private readonly declarations: string[] = []
  private variables = 0

  /** The name by which the code can use a value. */
  bind(value: unknown): string {
    if (!this.bound.has(value)) this.bound.set(value, `bound${this.bound.size}`)
    return this.bound.get(value) as string
  }

  variable(): string {
    return `v${this.variables++}`
  }

  /** The name of the function for `key`, declared on first use, so that a recursive type can call its own. */
  declare(key: unknown, parameters: string, body: () => string): string {
    if (!this.functions.has(key)) {
      const name = `f${this.functions.size}`
      this.functions.set(key, name)
      this.declarations.push(`function ${name}(${parameters}) {\n${body()}\n}`)
    }
    return this.functions.get(key) as string
  }

  build<F>(expression: string): F {
    const constants = `const [${[...this.bound.values()].join(', ')}] = values`
    const source = `'use strict'; ${constants};\n${this.declarations.join('\n')}\nreturn ${expression}`
    return new Function('values', source)([...this.bound.keys()])
  }
}

export const quote: (name: string) => string = JSON.stringify
