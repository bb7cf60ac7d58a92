/** Finds a writer that has only paused, where Linux shows it: among this machine's processes that we may look into. */
import { constants, lstatSync, readdirSync, readlinkSync, realpathSync } from 'node:fs'
import { join } from 'node:path'
import { isS3Url } from '../../formats/s3/url.js'
import { eachProcess } from '../processes/process-tree.js'

/** Looks once, and gives a test for paths. A file that has gone meanwhile is not whole either. */
export function isBeingWritten(): (path: string) => boolean {
  const written = new Set<string | undefined>([undefined])
  eachProcess((_, folder) => {
    for (const descriptor of readdirSync(join(folder, 'fd'))) {
      const link = join(folder, 'fd', descriptor)
      // The link's own permissions tell how the file was opened.
      written.add(unlessGone(() => (lstatSync(link).mode & constants.S_IWUSR ? readlinkSync(link) : undefined)))
    }
  })
  // An object appears only once it is whole.
  return (path) => !isS3Url(path) && written.has(unlessGone(() => realpathSync(path)))
}

function unlessGone<T>(read: () => T): T | undefined {
  try {
    return read()
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ENOENT') return undefined
    throw error
  }
}
