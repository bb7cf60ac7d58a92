/** The logins that kafkajs does not do itself, each as an exchange of bytes with a broker. */
import { messageOf, UsageError } from '../engine/diagnostics/errors.js'
import { atUserCode } from '../engine/diagnostics/user-stack.js'
import type { CodeLogin, KafkaConfig, MskIamLogin, SaslConversation, Token } from './config.js'
import { clientCredentials, OAuthTokens } from './oauth.js'
import { ConnectionFailure } from './retry.js'

export interface Login {
  readonly mechanism: string
  /** What to check when it is refused. */
  readonly advice: string
  /** Undefined for a password, which kafkajs sends. */
  authenticate?(conversation: SaslConversation): Promise<void>
  close?(): void
}

/** Loads what the login needs, so that no connection's time limit is spent on that. */
export async function loginOf({ sasl, brokers }: KafkaConfig): Promise<Login | undefined> {
  if (sasl === undefined) return undefined
  if ('module' in sasl) return ofCode(await loadLogin(sasl.module))
  if ('token' in sasl || 'authenticate' in sasl) return ofCode(sasl)
  if (sasl.mechanism === 'aws-msk-iam') return mskIam(sasl, brokers)
  if (sasl.mechanism !== 'oauthbearer')
    return { mechanism: sasl.mechanism, advice: 'Check --sasl-mechanism, --sasl-username and TIDEMARK_SASL_PASSWORD.' }
  return new OAuthTokens(
    (signal) => clientCredentials(sasl, signal),
    'Check --sasl-mechanism, --oauth-client-id and --oauth-scope.',
  )
}

async function loadLogin(path: string): Promise<CodeLogin> {
  const { findModule, importDefault } = await import('../loader.js')
  const login = Object(await importDefault(await findModule(path, 'login module')))
  if (typeof login.mechanism === 'string' && typeof (login.token ?? login.authenticate) === 'function') return login
  throw new UsageError(
    `${path} is not a login. Its default export must be { mechanism: 'oauthbearer', token } or { mechanism, authenticate }.`,
  )
}

const failureOf = (error: unknown): string => messageOf(error) + atUserCode(error)

function ofCode(login: CodeLogin): Login {
  if ('authenticate' in login) {
    const authenticate: Login['authenticate'] = async (conversation) => {
      try {
        await login.authenticate(conversation)
      } catch (error) {
        throw error instanceof ConnectionFailure ? error : new Error(failureOf(error))
      }
    }
    return { mechanism: login.mechanism, advice: "Check the login's authenticate function.", authenticate }
  }
  const advice = "Check the login's token function."
  return new OAuthTokens(async (signal) => {
    try {
      const given = await login.token(signal)
      const token: Token = typeof given === 'string' ? { value: given } : given
      if (typeof token?.value !== 'string') throw new Error('it must give text, or { value, expiresAt }')
      return token
    } catch (error) {
      throw new ConnectionFailure(`The login gave no token: ${failureOf(error)}`, advice)
    }
  }, advice)
}

async function mskIam({ region: given }: MskIamLogin, brokers: readonly string[]): Promise<Login> {
  const ofHost = /\.kafka(?:-serverless)?\.([\w-]+)\.amazonaws\.com(?:\.cn)?:/.exec(brokers[0])?.[1]
  const region = given ?? ofHost ?? process.env.AWS_REGION
  if (!region)
    throw new UsageError("--sasl-mechanism aws-msk-iam needs --aws-region, as the brokers' names do not tell it.")
  const { generateAuthToken } = await import('aws-msk-iam-sasl-signer-js')
  return new OAuthTokens(async () => {
    try {
      const { token, expiryTime } = await generateAuthToken({ region })
      return { value: token, expiresAt: expiryTime }
    } catch (error) {
      throw new ConnectionFailure(
        `No token for Amazon MSK can be signed (${messageOf(error)})`,
        'Give AWS credentials as to any of its SDKs: by a role, AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.',
      )
    }
  }, 'Check --aws-region, and that the AWS role may do kafka-cluster:Connect.')
}
