// Rewrites config/headgate.schema.json from the zod schema.
import { writeFileSync } from 'node:fs';
import { configJsonSchema } from '../dist/config/json-schema.js';
import { run } from './setup/run.mjs';

const file = 'config/headgate.schema.json';
writeFileSync(new URL(`../${file}`, import.meta.url), JSON.stringify(configJsonSchema(), null, 2));
run('node_modules/.bin/biome', 'format', '--write', file);
