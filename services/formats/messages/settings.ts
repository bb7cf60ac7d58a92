import type { RegistryConfig } from '../registry/config.js'

/** Plain data, so that it can be sent to a thread. */
export interface MessageSettings {
  readonly registry?: RegistryConfig
  /** Where to look for writers' schemas by fingerprint. The default is `schemas` in the working folder. */
  readonly schemaFolders?: readonly string[]
}
