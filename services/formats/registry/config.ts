/** How to reach a schema registry, as plain data. It holds a secret: never log it. */
export interface RegistryConfig {
  /** The base URL, with no credentials and no slash at its end. */
  readonly url: string
  /** The value of the Authorization header. */
  readonly authorization?: string
  /** PEM certificates to trust instead of the usual ones. */
  readonly ca?: string
  /** False if sinks may only look their schemas up. */
  readonly register: boolean
  /** How long an outage is waited out. Without this, there is no end to it. */
  readonly patienceMs?: number
}
