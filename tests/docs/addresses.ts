/**
 * The manual names places on a reader's machine and network. No test may reach those, so each is replaced by one that
 * the test has set up, and a command that names any other is refused.
 */

/** The longer of two that begin alike comes first. */
export const READERS_ADDRESSES = [
  'localhost:9092',
  'kafka:9092',
  'kafka:9093',
  'kafka:9094',
  'http://localhost:8081',
  'https://minio.example.com',
  's3://market/',
  'https://login.example.com',
  'postgres://user:password@host/shop',
  'mysql://user:password@host/crm',
  // A job's console.
  'localhost:9464',
  '127.0.0.1:9464',
  '0.0.0.0',
  // A page starts these itself: Prometheus, a Pushgateway, and a server that a script makes.
  'localhost:9090',
  'localhost:9091',
  'localhost:9000',
  '/var/lib/',
  '/var/run/',
  '/run/',
] as const

export type ReadersAddress = (typeof READERS_ADDRESSES)[number]
export type Redirects = Partial<Record<ReadersAddress, string>>

const READERS = new RegExp(
  READERS_ADDRESSES.map((each) => (each.startsWith('/') ? `(?<![\\w.])${each}` : each.replaceAll('.', '\\.'))).join(
    '|',
  ),
  'g',
)
/** A URL, a host with a port, an IP address, or an absolute path. A bucket is always on the test's own server. */
const ANY_ADDRESS =
  /\b(?!s3:)[a-z]\w+:\/\/[^\s'"/]+|\b[a-z][\w.-]*:\d{4,5}\b|\b\d+(?:\.\d+){3}\b|(?<=^|[\s='"])\/(?!dev\/null)\w+\//g

export const addressesIn = (text: string): ReadersAddress[] => (text.match(READERS) ?? []) as ReadersAddress[]

export function strangeAddressesIn(text: string): string[] {
  const ours = text.replace(READERS, '\0').replace(/(\w+:\/\/)?\0[\w/.-]*/g, '')
  // curl takes a bare host for a URL.
  const bare = /\bcurl /.test(text) && addressesIn(text).length === 0 ? [text] : []
  return [...(ours.match(ANY_ADDRESS) ?? []), ...bare]
}

export const redirect = (text: string, redirects: Redirects): string =>
  text.replace(READERS, (address) => {
    const ours = redirects[address as ReadersAddress]
    if (ours === undefined) throw new Error(`Nothing stands for ${address}.`)
    return ours
  })
