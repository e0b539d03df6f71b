import { loadPolicy, loadSettings, parseSettings } from '../config/load.ts';
import { readFile } from '../config/read-file.ts';
import type { Policy } from '../config/rule.ts';
import type { Settings } from '../config/settings.ts';
import { existing } from './find-config.ts';

export function loadConfig(file: string): Settings {
  return loadSettings(existing(file), process.env);
}

export function loadConfigWithText(
  file: string,
  text = readFile(existing(file)),
): { settings: Settings; text: string } {
  return { settings: parseSettings(text, file, process.env), text };
}

/** For commands that only need the rules: the secrets of Redis and the daemon need not be set. */
export function loadPolicyConfig(file: string): Policy {
  return loadPolicy(existing(file), process.env);
}
