import type { Database } from './database.ts';

const DIALECTS = {
  // MySQL's collations merge texts that differ in case, accents or trailing spaces; bytes have none.
  mysql: {
    name: 'varbinary(255)',
    key: 'varbinary(255)',
    text: 'longtext character set utf8mb4',
    bytes: 'longblob',
    end: 'engine = InnoDB',
  },
  sqlite: { name: 'text', key: 'blob', text: 'text', bytes: 'blob', end: 'without rowid' },
};

type Dialect = (typeof DIALECTS)['mysql'];

/**
 * Entry n takes the schema from version n to n + 1. Append only: a released entry never changes. MySQL commits each
 * statement by itself, so each must be safe to run again after a crash.
 */
const MIGRATIONS: ((dialect: Dialect) => string[])[] = [
  ({ name, key, text, bytes, end }) => [
    `create table if not exists headgate_usage (
      namespace ${name} not null, step_ms integer not null, at_ms bigint not null, rule ${name} not null,
      allowed bigint not null, refused bigint not null, shed bigint not null, would_refuse bigint not null,
      degraded bigint not null, served_cost double not null, denied_cost double not null,
      timed_served_cost double not null, timed_denied_cost double not null, peak_per_second double not null,
      overload_ms bigint not null, overload_from_ms bigint, overload_to_ms bigint,
      primary key (namespace, step_ms, at_ms, rule)) ${end}`,
    `create table if not exists headgate_levels (
      namespace ${name} not null, step_ms integer not null, scope ${name} not null, at_ms bigint not null,
      subject ${name} not null, name ${name} not null,
      weight_ms bigint not null, weighted_sum double not null, peak double not null,
      primary key (namespace, step_ms, scope, at_ms, subject, name)) ${end}`,
    `create table if not exists headgate_keys (
      namespace ${name} not null, step_ms integer not null, at_ms bigint not null, rule ${name} not null,
      key_text ${name} not null, requests double not null,
      primary key (namespace, step_ms, at_ms, rule, key_text)) ${end}`,
    `create table if not exists headgate_changes (
      namespace ${name} not null, at_ms bigint not null, id ${name} not null, rule ${name} not null,
      from_limit double not null, to_limit double not null, reason ${text} not null,
      primary key (namespace, at_ms, id)) ${end}`,
    `create table if not exists headgate_counters (
      namespace ${name} not null, counter_id ${name} not null, counter_key ${key} not null, shard smallint not null,
      format smallint not null, state ${bytes} not null, save_serial bigint not null, expires_ms bigint not null,
      primary key (namespace, counter_id, counter_key, shard)) ${end}`,
    `create table if not exists headgate_state (
      namespace ${name} not null, name ${name} not null, json ${text} not null,
      primary key (namespace, name)) ${end}`,
  ],
];

export function migrationsFor(engine: Database['engine']): string[][] {
  return MIGRATIONS.map((migration) => migration(DIALECTS[engine]));
}
