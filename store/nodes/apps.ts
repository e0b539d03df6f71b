import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import { pairsOf } from '../../config/collections.ts';
import { decodeRecord, encodeRecord } from '../client/json-hash.ts';
import type { Store } from '../client/store.ts';
import { wrongTypeAs } from '../client/wrong-type.ts';
import { KEY } from '../keys.ts';
import { machineId } from './machine.ts';

/** Since an app's previous report. */
interface Load {
  /** The share of the time that its event loop was busy. */
  eventLoop?: number;
  /** The share of its container's `cores` that was in use. */
  cpu?: number;
  cores?: number;
}

export interface App extends Load {
  id: string;
  host: string;
  machine?: string;
  atMs: number;
  startedAtMs: number;
}

// Long enough that an app whose event loop is choked still counts, with its last reading.
const REPORT_LIFE_MS = 5000;

/** One process's heartbeat, in the list of apps, or in that of the other limiters. */
export class Presence {
  readonly #store: Store;
  readonly #key: string;
  readonly #id = randomUUID().slice(0, 13);
  readonly #host = hostname();
  readonly #machine = machineId();
  #report = '';

  constructor(store: Store, kind: 'apps' | 'otherLimiters') {
    this.#store = store;
    this.#key = store.key(KEY[kind]);
  }

  /** Resolves to the number of processes in the list. */
  async report(load: Load): Promise<number> {
    const report = encodeRecord('appReports', {
      id: this.#id,
      host: this.#host,
      machine: this.#machine,
      upMs: Math.round(performance.now()),
      ...load,
    });
    const count = await this.#store.run<number>('report-app', [this.#key], [this.#report, report, REPORT_LIFE_MS]);
    this.#report = report;
    return count;
  }

  async leave(): Promise<void> {
    await this.#store.redis.zrem(this.#key, this.#report);
  }
}

type Report = Load & Pick<App, 'id' | 'host' | 'machine'> & { upMs: number };

const isIntact = ({ id, host, upMs, eventLoop = 0, cpu = 0, cores = 1 }: Report): boolean =>
  typeof id === 'string' && typeof host === 'string' && [upMs, eventLoop, cpu, cores].every(Number.isFinite);

export async function readApps(store: Store): Promise<App[]> {
  const reply = await store.redis.zrange(store.key(KEY.apps), '0', '-1', 'WITHSCORES').catch(wrongTypeAs([]));
  const apps = new Map<string, App>();
  for (const [json, score] of pairsOf(reply)) {
    // A damaged report leaves the set within seconds.
    const report = decodeRecord(store, 'appReports', json, isIntact);
    if (!report || report === 'newer') continue;
    const { id, host, machine, upMs, eventLoop, cpu, cores } = report;
    const atMs = Number(score);
    apps.set(id, { id, host, machine, atMs, startedAtMs: atMs - upMs, eventLoop, cpu, cores });
  }
  return [...apps.values()];
}
