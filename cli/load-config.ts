import { loadLibrarySettings, loadSettings } from '../config/load.ts';
import type { Settings } from '../config/settings.ts';

export function loadConfig(file: string): Settings {
  return loadSettings(file, process.env);
}

/** For commands that only talk to Redis: an operator's shell need not hold the daemon's other secrets. */
export function loadRedisConfig(file: string): Pick<Settings, 'redis' | 'namespace'> {
  return loadLibrarySettings(file, process.env);
}
