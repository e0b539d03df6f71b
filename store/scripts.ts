import { createHash } from 'node:crypto';
import { luaFiles } from '../lua/embedded.ts';

export type ScriptName = keyof typeof luaFiles;

export interface Script {
  source: string;
  sha: string;
}

const REQUIRE = /\brequire\('([\w/-]+)'\)/g;
const scripts = new Map<ScriptName, Script>();

/** Redis has no `require`: each required file becomes a local that is evaluated once, ahead of its first user. */
function link(entry: ScriptName): string {
  const modules = new Map<string, string>();
  const variable = (name: string): string => `module_${name.replace(/\W/g, '_')}`;
  const resolve = (name: ScriptName): string =>
    luaFiles[name].replace(REQUIRE, (_, required: ScriptName) => {
      if (!modules.has(required)) {
        modules.set(required, `local ${variable(required)} = (function()\n${resolve(required)}end)()\n`);
      }
      return variable(required);
    });
  const body = resolve(entry);
  return [...modules.values(), body].join('');
}

export function scriptOf(name: ScriptName): Script {
  let script = scripts.get(name);
  if (!script) {
    const source = link(name);
    script = { source, sha: createHash('sha1').update(source).digest('hex') };
    scripts.set(name, script);
  }
  return script;
}
