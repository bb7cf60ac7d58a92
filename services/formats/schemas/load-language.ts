/** A language is loaded when one of its schemas is first met. */
import type { Language, LanguageName } from './languages.js'

export async function languageNamed(name: LanguageName): Promise<Language> {
  return (name === 'PROTOBUF' ? await import('../protobuf/language.js') : await import('../json-schema/language.js'))
    .language
}
