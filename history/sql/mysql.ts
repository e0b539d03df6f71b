import { createConnection, type TypeCast } from 'mysql2/promise';
import { type Session, STATEMENT_TIMEOUT_MS } from './session.ts';

// Text is kept in VARBINARY, where `a`, `A`, `á` and `a ` differ; only BLOB columns hold bytes.
const typeCast: TypeCast = (field, next) => (field.type === 'VAR_STRING' ? field.string('utf8') : next());

// sql_mode: the client escapes with backslashes, which NO_BACKSLASH_ESCAPES would undo.
// wait_timeout: frees the locks of a leader that froze or was cut off in the middle of a transaction.
const SESSION_SETTINGS = `set session sql_mode = 'STRICT_ALL_TABLES', autocommit = 1, wait_timeout = 12,
  innodb_lock_wait_timeout = 15, lock_wait_timeout = 15`;

export async function openMysql(url: string): Promise<Session> {
  const connection = await createConnection({
    uri: url,
    charset: 'utf8mb4_general_ci',
    connectTimeout: 3000,
    decimalNumbers: true,
    flags: ['-LOCAL_FILES'],
    typeCast,
  });
  const pending = new Set<(error: Error) => void>();
  const session = {
    closed: false,
    query: (sql: string, parameters: readonly unknown[]): Promise<unknown[]> =>
      new Promise((resolve, reject) => {
        if (session.closed) return reject(new Error('The connection to the database was lost'));
        pending.add(reject);
        connection
          .query({ sql, timeout: STATEMENT_TIMEOUT_MS }, [...parameters])
          .finally(() => pending.delete(reject))
          .then(
            ([rows]) => resolve(Array.isArray(rows) ? rows : []),
            (error: Error) => {
              // The error would carry the statement, with its users' keys, into logs.
              reject(new Error(error.message));
              return session.close();
            },
          );
      }),
    async close(): Promise<void> {
      if (session.closed) return;
      session.closed = true;
      for (const reject of pending) reject(new Error('The connection to the database was closed'));
      // Says goodbye, which keeps the server's log quiet, but does not wait for a frozen server.
      connection.end().catch(() => {});
      connection.destroy();
    },
  };
  connection.on('error', session.close).on('end', session.close);
  await session.query(SESSION_SETTINGS, []);
  return session;
}
