/** Finds what a function uses from around it in its compiled module, as a closure's values cannot be read. It goes by the compiler's layout of lines. */

const DECLARATION = /^( *)(?:(?:async )?function\*? |class |(?:const|let|var) )([\w$]+)(?: = (.*))?.*(?:\n\1[ \])}].*)*/
/** Within a topology's own function, any other value is likely a stream or a table. */
const VALUE = /^(?:-?\d|["'`[{/]|true\b|false\b|new |function\b|async\b|\(.*\) =>)/
const USED_NAME = /(?<![\w$"'`]|[^.]\.)[A-Za-z_$][\w$]*(?![\w$]|: )/g

const BOUND_NAMES = /\(([^()]*)\) =>|([\w$]+) =>|function[^(]*\(([^()]*)\)|\b(?:const|let|var) ([^=]+) =/g

const KEYWORD = /^(?:const|let|var|function|return|if|else|new|typeof|instanceof|in|throw|null|true|false|void)$/

const namesIn = (text: string): string[] => Array.from(text.matchAll(USED_NAME), ([name]) => name)

/** What it takes from around it. */
export function freeNamesIn(text: string): string[] {
  const bound = Array.from(
    text.matchAll(BOUND_NAMES),
    (found) =>
      found
        .slice(1)
        .join(' ')
        .match(/[\w$]+/g) ?? [],
  ).flat()
  return namesIn(text).filter((name) => !bound.includes(name) && !KEYWORD.test(name))
}

/**
 * The declarations of the constants, functions and classes that a function names, and of those that they name. With `isThorough`
 * those of computed values count too, and so the names that it binds itself, which a stream may share, do not.
 */
export function declarationsUsedBy(text: string, code: string, isThorough = false): string[] {
  const byName = new Map<string, string[]>()
  const pattern = new RegExp(DECLARATION, 'gm')
  for (let found = pattern.exec(code); found !== null; found = pattern.exec(code)) {
    const [whole, indent, name, value] = found
    // Those inside it count too.
    pattern.lastIndex = found.index + indent.length + 1
    if (isThorough || indent === '' || value === undefined || VALUE.test(value))
      byName.set(name, [...(byName.get(name) ?? []), whole])
  }
  const texts = new Set([text])
  for (const each of texts) {
    for (const name of (isThorough ? freeNamesIn : namesIn)(each))
      for (const declared of byName.get(name) ?? []) if (!each.includes(declared.trim())) texts.add(declared)
  }
  return [...texts].slice(1).map((declared) => declared.replace(/^ *(?:const|let|var) /, ''))
}
