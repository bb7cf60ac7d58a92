import { readFile, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { run } from './kafka-jars.js'

/** The ways into a secured broker. Its plain listener is a super user's; `app` may do nothing until it is given ACLs. */
export interface SecuredAccess {
  /** TLS with SASL PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, or OAUTHBEARER with unsigned tokens. */
  readonly saslBrokers: string
  readonly mutualTlsBrokers: string
  readonly username: string
  readonly password: string
  readonly caFile: string
  readonly certFile: string
  readonly keyFile: string
}

const USERNAME = 'app'
const PASSWORD = 'app-secret'

export const SCRAM_USERS = ['256', '512'].flatMap((bits) => [
  '--add-scram',
  `SCRAM-SHA-${bits}=[name=${USERNAME},password=${PASSWORD}]`,
])

/** Makes an authority, and certificates signed by it for the broker and the user. */
export async function createAccess(folder: string, saslPort: number, tlsPort: number): Promise<SecuredAccess> {
  const request = (name: string, more = '') => {
    const key = `-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout ${name}.key`
    return run('openssl', `req -x509 ${key} -days 2 -subj /CN=${name} -out ${name}.crt${more}`.split(' '), {
      cwd: folder,
    })
  }
  await request('ca')
  const signed = ' -CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1'
  for (const name of ['broker', USERNAME]) await request(name, signed)
  const parts = await Promise.all(['broker.key', 'broker.crt'].map((file) => readFile(join(folder, file))))
  await writeFile(join(folder, 'broker.pem'), Buffer.concat(parts))
  return {
    saslBrokers: `127.0.0.1:${saslPort}`,
    mutualTlsBrokers: `127.0.0.1:${tlsPort}`,
    username: USERNAME,
    password: PASSWORD,
    caFile: join(folder, 'ca.crt'),
    certFile: join(folder, `${USERNAME}.crt`),
    keyFile: join(folder, `${USERNAME}.key`),
  }
}

export function securedSettings(folder: string): Record<string, string> {
  const login = (mechanism: string, module: string, options = '') => ({
    [`listener.name.sasl_ssl.${mechanism}.sasl.jaas.config`]: `org.apache.kafka.common.security.${module} required ${options};`,
  })
  return {
    ...login('plain', 'plain.PlainLoginModule', `user_${USERNAME}="${PASSWORD}"`),
    ...login('scram-sha-256', 'scram.ScramLoginModule'),
    ...login('scram-sha-512', 'scram.ScramLoginModule'),
    ...login('oauthbearer', 'oauthbearer.OAuthBearerLoginModule', 'unsecuredLoginStringClaim_sub="broker"'),
    'sasl.enabled.mechanisms': 'PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER',
    'connections.max.reauth.ms': '3600000',
    'ssl.keystore.type': 'PEM',
    'ssl.keystore.location': join(folder, 'broker.pem'),
    'ssl.truststore.type': 'PEM',
    'ssl.truststore.location': join(folder, 'ca.crt'),
    'listener.name.ssl.ssl.client.auth': 'required',
    'ssl.principal.mapping.rules': 'RULE:^CN=(.*)$/$1/',
    'authorizer.class.name': 'org.apache.kafka.metadata.authorizer.StandardAuthorizer',
    'super.users': 'User:ANONYMOUS',
  }
}
