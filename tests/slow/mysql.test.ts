// MySQL's own server, from conda-forge. `make test` runs the same on MariaDB.
import { join } from 'node:path'
import { cachedFolder, run } from '../../dev/kafka-jars.js'
import { behavesAsMysql } from '../formats/sql/as-mysql.js'
import { describeWith } from '../support/programs.js'

const VERSION = '9.6.0'

describeWith(['micromamba'], 'MySQL', () =>
  behavesAsMysql(async () => {
    const install = (draft: string) =>
      run('micromamba', [
        'create',
        '-y',
        '-q',
        '-p',
        join(draft, 'env'),
        '-c',
        'conda-forge',
        `mysql-server=${VERSION}`,
      ])
    return join(await cachedFolder(`mysql-${VERSION}`, install), 'env', 'bin', 'mysqld')
  }),
)
