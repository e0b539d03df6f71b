import { Cluster, Command } from 'ioredis';
import type { RedisSetting } from '../../config/settings.ts';
import { CLUSTER_PARTITIONS, controlKey, KEY, partitionKey } from '../keys.ts';
import {
  type Client,
  connect,
  dropSilentConnections,
  explainFailure,
  lacksScript,
  whenAllReady,
} from './connection.ts';
import { PreparedCall } from './prepared-call.ts';
import { type ScriptName, scriptOf } from './scripts.ts';
import { ThawWatch } from './thaw.ts';
import { clearInterval } from './timers.ts';

const SILENCE_MS = 2000;

export type Argument = string | number | Buffer;

/**
 * One namespace on one Redis. A call rejects at once while the connection is down, and within about two seconds when
 * Redis is silent, so a blocking command must ask for at most a second.
 */
export class Store {
  readonly redis: Client;
  readonly namespace: string;
  /** The numbers of the partitions that hold counters. */
  readonly partitions: number[];
  /** Why the connection last failed; cleared once it is ready. */
  lastError: string | undefined;
  readonly thaw: ThawWatch;
  readonly #watchdog: NodeJS.Timeout;

  /** `patienceMs` lengthens the silence that a call waits through. */
  constructor(setting: RedisSetting, namespace: string, patienceMs = 0) {
    this.redis = connect(setting);
    this.namespace = namespace;
    this.partitions = Array.from({ length: this.redis instanceof Cluster ? CLUSTER_PARTITIONS : 1 }, (_, i) => i);
    this.thaw = new ThawWatch(this.redis);
    this.#watchdog = dropSilentConnections(this.redis, Math.max(SILENCE_MS, patienceMs), () => this.thaw.tick());
    this.redis.on('error', (error) => {
      this.lastError = explainFailure(error) ?? this.lastError;
    });
    this.redis.on('ready', () => {
      this.lastError = undefined;
    });
  }

  /** Resolves to true once connected, and to false at the first failure or after `timeoutMs`. */
  ready(timeoutMs: number): Promise<boolean> {
    return whenAllReady(this.redis, timeoutMs);
  }

  key(name: string): string {
    return controlKey(this.namespace, name);
  }

  keyIn(partition: number, name: string): string {
    return partitionKey(this.namespace, partition, name);
  }

  /** Runs a script from `lua/`. Strings in the reply are decoded as UTF-8. */
  run<Reply>(name: ScriptName, keys: string[], args: Argument[]): Promise<Reply> {
    return this.#evaluate(name, keys, args, { replyEncoding: 'utf8' });
  }

  /** Like `run`, with strings in the reply left as Buffers. */
  runBinary<Reply>(name: ScriptName, keys: string[], args: Argument[]): Promise<Reply> {
    return this.#evaluate(name, keys, args, {});
  }

  /**
   * Like `runBinary`, for a script that is called very often with the same keys and one binary argument. Where Redis
   * lacks the script the call rejects, and the caller sends it again `withSource`.
   */
  prepare<Reply>(name: ScriptName, keys: string[]): (argument: Buffer, withSource: boolean) => Promise<Reply> {
    const head = PreparedCall.headOf(scriptOf(name).sha, keys);
    return (argument, withSource) =>
      withSource
        ? this.#send('eval', scriptOf(name).source, keys, [argument], {})
        : (this.redis.sendCommand(new PreparedCall(head, keys[0] as string, argument)) as Promise<Reply>);
  }

  /** Redis's time in milliseconds. */
  now(): Promise<number> {
    return this.run('now', [this.key(KEY.policy)], []);
  }

  close(): void {
    clearInterval(this.#watchdog);
    this.redis.disconnect();
  }

  #evaluate<Reply>(name: ScriptName, keys: string[], args: Argument[], options: object): Promise<Reply> {
    const { sha, source } = scriptOf(name);
    return this.#send<Reply>('evalsha', sha, keys, args, options).catch((error: unknown) => {
      if (!lacksScript(error)) throw error;
      return this.#send('eval', source, keys, args, options);
    });
  }

  #send<Reply>(command: string, script: string, keys: string[], args: Argument[], options: object): Promise<Reply> {
    return this.redis.sendCommand(
      new Command(command, [script, keys.length, ...keys, ...args], options),
    ) as Promise<Reply>;
  }
}
