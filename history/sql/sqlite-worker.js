// Answers each `{ sql, parameters }` with rows. Ends on null, or after answering with an error message.
// JavaScript, because a thread loads its file as it is, from the sources and from the build alike.
import { parentPort, workerData } from 'node:worker_threads';
import Database from 'libsql';
import { LRUCache } from 'lru-cache';

/** @param {import('libsql').Database} database */
function serve(database) {
  // libsql frees a statement only when it is collected, so preparing each anew would pile up native memory.
  const statements = new LRUCache({ max: 200, memoMethod: (sql) => database.prepare(sql) });
  parentPort.on('message', (request) => {
    if (request === null) {
      database.close();
      return parentPort.close();
    }
    try {
      const statement = statements.memo(request.sql);
      const parameters = request.parameters.map((value) =>
        value instanceof Uint8Array ? Buffer.from(value.buffer, value.byteOffset, value.length) : value,
      );
      if (statement.reader) return parentPort.postMessage(statement.all(parameters));
      statement.run(parameters);
      parentPort.postMessage([]);
    } catch (error) {
      // A statement that failed is left half run, and would hold its locks.
      parentPort.postMessage(error.message);
      database.close();
      parentPort.close();
    }
  });
}

try {
  const database = new Database(workerData.file);
  database.exec(`pragma busy_timeout = ${workerData.timeoutMs}; pragma journal_mode = wal; pragma synchronous = full;
    pragma cache_size = -32768; pragma journal_size_limit = 33554432; pragma wal_autocheckpoint = 8000`);
  serve(database);
} catch (error) {
  // libsql's errors lose their message between threads.
  throw new Error(error.message);
}
