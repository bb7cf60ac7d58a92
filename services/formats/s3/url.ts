/** `s3://BUCKET/KEY`. Nothing here loads the SDK. */
import { UsageError } from '../../engine/diagnostics/errors.js'

export interface ObjectName {
  readonly Bucket: string
  readonly Key: string
}

export function isS3Url(path: string): boolean {
  return path.startsWith('s3://')
}

/** The key is taken as it is written, with no percent-decoding, as the AWS CLI takes it. */
export function objectAt(url: string): ObjectName {
  const [, Bucket, Key = ''] = /^s3:\/\/([\w.-]+)(?:\/(.*))?$/s.exec(url) ?? []
  if (Bucket !== undefined) return { Bucket, Key }
  // What stands there may be a password, so it is not shown.
  throw new UsageError(
    'An s3:// URL starts with the name of a bucket, as in s3://lake/trades/. Credentials go in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and a host in AWS_ENDPOINT_URL.',
  )
}

/** The URL with one `/` at its end. */
export function asFolderUrl(url: string): string {
  return url.replace(/\/*$/, '/')
}
