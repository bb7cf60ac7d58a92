/** The one S3 client of a thread, and its failures in plain words. */
import { S3Client } from '@aws-sdk/client-s3'
import { messageOf, TidemarkError } from '../../engine/diagnostics/errors.js'

/** With the SDK's backoff, these outlast a server's restart. */
const DEFAULT_ATTEMPTS = 8

let client: Promise<S3Client> | undefined

export function attempts(): number {
  return Number(process.env.AWS_MAX_ATTEMPTS) || DEFAULT_ATTEMPTS
}

async function connect(): Promise<S3Client> {
  const { env } = process
  // The version that is pinned supports this Node, and the warning is about later ones.
  env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= 'true'
  const hasEndpoint = Boolean(env.AWS_ENDPOINT_URL_S3 || env.AWS_ENDPOINT_URL)
  return new S3Client({
    region: await new S3Client().config.region().catch(() => env.AWS_DEFAULT_REGION || 'us-east-1'),
    followRegionRedirects: true,
    // Other servers seldom have a host name for each bucket, and many refuse Amazon's newer checksums.
    forcePathStyle: env.AWS_S3_FORCE_PATH_STYLE ? env.AWS_S3_FORCE_PATH_STYLE === 'true' : hasEndpoint,
    requestChecksumCalculation: 'WHEN_REQUIRED',
    responseChecksumValidation: 'WHEN_REQUIRED',
    maxAttempts: attempts(),
    requestHandler: { connectionTimeout: 10_000, socketTimeout: 60_000 },
  })
}

export function statusOf(error: unknown): number | undefined {
  return Object(error).$metadata?.httpStatusCode
}

/** Runs requests about one URL. What they throw comes out as a TidemarkError that names it. */
export async function request<Result>(
  action: 'read' | 'write',
  url: string,
  send: (client: S3Client) => Promise<Result>,
): Promise<Result> {
  try {
    client ??= connect()
    return await send(await client)
  } catch (error) {
    if (error instanceof TidemarkError) throw error
    throw new TidemarkError(`Cannot ${action} ${url}: ${reasonOf(action, error)}.`, { cause: error })
  }
}

function reasonOf(action: 'read' | 'write', error: unknown): string {
  const { name, code } = Object(error)
  const status = statusOf(error)
  if (name === 'CredentialsProviderError')
    return 'no credentials were found. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, or give the machine a role'
  if (name === 'NoSuchBucket') return 'there is no such bucket'
  if (name === 'NoSuchKey') return 'there is no such object'
  if (status === 412)
    return action === 'read' ? 'it changed while it was being read' : 'something else wrote it during the run'
  if (status === 403) return 'access is denied. Check the credentials, and what they allow in this bucket'
  if (status !== undefined) return `the server answered ${status} ${name}`
  return `${messageOf(error) || code}. Check the network, and AWS_ENDPOINT_URL if the server is not Amazon's`
}
