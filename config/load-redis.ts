// Kept out of load.ts, whose schema takes longer to import than most commands take to run.
import { ConfigError, under } from './config-error.ts';
import { FILE_KEYS } from './file-keys.ts';
import { parse } from './parse-file.ts';
import { DEFAULT_DATA_DIR, type RedisSettings, resolveRedisSettings } from './places.ts';
import { readFields, readName } from './read.ts';
import { readFile } from './read-file.ts';
import { readRedisSetting } from './redis-setting.ts';
import { DEFAULT_NAMESPACE } from './settings.ts';
import type { Environment } from './variables.ts';

function readRedisSettings(raw: unknown, file: string): RedisSettings {
  const { redis, namespace = DEFAULT_NAMESPACE, dataDir = DEFAULT_DATA_DIR } = readFields(raw, FILE_KEYS);
  const draft = {
    redis: redis === undefined ? undefined : under(['redis'], () => readRedisSetting(redis)),
    namespace: under(['namespace'], () => readName(namespace)),
    dataDir,
  };
  return resolveRedisSettings(draft, file);
}

/** Only where Redis is, so that an error in the rules does not keep an operator from the running service. */
export function loadRedisSettings(file: string, env: Environment): RedisSettings {
  return parse<RedisSettings>({ saved: readFile(file), file, env }, (raw, path) => {
    try {
      return { value: readRedisSettings(raw, path) };
    } catch (error) {
      if (!(error instanceof ConfigError)) throw error;
      return { errors: [error] };
    }
  });
}
