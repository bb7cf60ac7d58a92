/** In place of the lock on a state directory, which a simulated crash would not release. No two workers here share one. */
export default class Database {
  exec() {}
  close() {}
}
