// Usage: npm run soak -- [--minutes 20] [--seed 1] [--round-seconds 30] [--sites single,sentinel,cluster]
import { parseArgs } from 'node:util';
import { SITES } from './site.js';
import { soak } from './soak.js';

const text = (value) => ({ type: 'string', default: value });
const { values } = parseArgs({
  options: { minutes: text('20'), seed: text('1'), 'round-seconds': text('30'), sites: text(SITES.join()) },
});
const [seconds, roundSeconds] = [60 * values.minutes, Number(values['round-seconds'])];
const sites = values.sites.split(',');
if (!(seconds > 0 && roundSeconds >= 1 && sites.every((site) => SITES.includes(site)))) {
  console.error(`Give --minutes above 0, --round-seconds from 1, and --sites from ${SITES.join(', ')}.`);
  process.exit(2);
}

const say = (line) => console.log(new Date().toISOString().slice(11, 23), line);
const summary = await soak({ seed: values.seed, seconds, roundSeconds, sites, say });
const faults = Object.values(summary.faults).reduce((sum, count) => sum + count, 0);
console.dir(summary, { depth: null, breakLength: 120, compact: 2 });
console.log(
  `Seed ${values.seed}: ${faults} faults, ${summary.decisions} checks, ${summary.violations.length} violations.`,
);
process.exitCode = summary.violations.length > 0 ? 1 : 0;
