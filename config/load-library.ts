// Kept out of load.ts, which imports node-cron: that throws on load in an app that is bundled as CommonJS.
import { parse } from './parse-file.ts';
import { readFile } from './read-file.ts';
import { fileReader } from './schema/fields.ts';
import { type LibrarySettings, libraryFileSchema, resolveLibrarySettings } from './schema/file.ts';
import type { Environment } from './variables.ts';

/** What an app needs from a daemon's file. The daemon's own keys are not read, so their variables need not be set. */
export function loadLibrarySettings(file: string, env: Environment): LibrarySettings {
  return parse({ saved: readFile(file), file, env }, fileReader(libraryFileSchema, resolveLibrarySettings));
}
