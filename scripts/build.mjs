import { spawnSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { embedLua } from './embed-lua.mjs';

const root = fileURLToPath(new URL('..', import.meta.url));

embedLua();
const tsc = spawnSync(process.execPath, ['node_modules/typescript/bin/tsc'], { cwd: root, stdio: 'inherit' });
process.exitCode = tsc.status ?? 1;
