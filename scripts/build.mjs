import { chmodSync, existsSync, rmSync } from 'node:fs';
import { embedLua } from './embed-lua.mjs';
import { root, run } from './setup/run.mjs';

process.chdir(root);
// The output of a source that was since removed would otherwise be packed.
if (process.env.npm_command === 'pack' || process.env.npm_command === 'publish') {
  rmSync('dist', { recursive: true, force: true });
}
embedLua();
run(process.execPath, 'node_modules/typescript/bin/tsc');
if (existsSync('dist/cli/main.js')) chmodSync('dist/cli/main.js', 0o755);
