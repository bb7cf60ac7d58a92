/** From a binding to its files, on disk or in a bucket. */
import { TidemarkError } from '../../../engine/diagnostics/errors.js'
import { asFolderUrl, isS3Url, objectAt } from '../../s3/url.js'
import { expand, type FoundFile, inNameOrder, isHidden, matcherOf } from './globs.js'

export async function findFiles(binding: string): Promise<FoundFile[]> {
  if (!isS3Url(binding)) return expand(binding)
  const found = await findObjects(binding)
  if (found.length > 0) return found
  throw new TidemarkError(`No object matches ${binding}.`)
}

/** The objects of a URL, a folder at any depth, or a pattern, by the rules for files. */
export async function findObjects(url: string): Promise<FoundFile[]> {
  const { findObject, listObjects } = await import('../../s3/objects.js')
  const { Key: key } = objectAt(url)
  const listed = async (prefix: string, depth: 'deep' | 'shallow', accepts: (rest: string) => boolean) => {
    const folder = prefix.slice(0, prefix.lastIndexOf('/') + 1)
    const found: FoundFile[] = []
    for await (const object of listObjects(prefix, depth))
      if (accepts(object.path.slice(folder.length))) found.push(object)
    return inNameOrder(found)
  }
  const wildcard = url.search(/[*?[{]/)
  if (wildcard >= 0) {
    const glob = url.slice(url.lastIndexOf('/', wildcard) + 1).replace(/\/$/, '/**')
    const depth = glob.includes('/') || glob.includes('**') ? 'deep' : 'shallow'
    const matches = matcherOf(glob)
    return listed(url.slice(0, wildcard), depth, (rest) => rest === glob || matches(rest))
  }
  const exact = key === '' || key.endsWith('/') ? undefined : await findObject(url)
  if (exact && exact.size > 0) return [exact]
  // Some tools and servers make an empty object under a folder's own name.
  const inside = await listed(asFolderUrl(url), 'deep', (rest) => !rest.split('/').some(isHidden))
  return inside.length === 0 && exact ? [exact] : inside
}
