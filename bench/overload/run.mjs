// Real processes under overload, on loopback. Run it on an idle machine: CPU is read for the whole host.
//   npm run bench:overload -- [loop pool backend priority fair capacity] [--only headgate,static] [--seconds 10]
//                             [--trace] [--svg docs/overload.svg]
import { writeFileSync } from 'node:fs';
import { parseArgs } from 'node:util';
import { scoreOf } from '../../dist/cli/demo/load.js';
import { play, summaryOf } from '../../dist/cli/demo/play.js';
import { withStage } from '../../dist/cli/demo/stage.js';
import { figure, print } from '../../dist/cli/text.js';
import { table } from '../../dist/config/terminal-text.js';
import { startBackend } from './backend.mjs';
import { pictureOf } from './picture.mjs';
import { CAPACITY_TRIAL, TRIALS } from './trials.mjs';

const { values: options, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    only: { type: 'string' },
    seconds: { type: 'string', default: '10' },
    trace: { type: 'boolean' },
    svg: { type: 'string' },
  },
});
const phaseSeconds = Number(options.seconds);
const percent = (share) => `${(100 * share).toFixed(1)}%`;

function trace({ phase, calls, cpu, rule }) {
  const { offered, admitted, onTime, p99Ms } = scoreOf(calls);
  const figures = [offered, admitted, onTime, rule?.limit, rule?.usage.shed, cpu, p99Ms];
  print(`${phase.name.padEnd(9)}${figures.map((value) => figure(value).padStart(7)).join('')}  ${rule?.reason ?? ''}`);
}

async function run({ rule, pressure }, phases, needsBackend) {
  const backend = needsBackend ? await startBackend() : undefined;
  const config = { rules: rule ? [rule] : [], signals: backend?.signals ?? {} };
  const args = [JSON.stringify({ limited: rule !== undefined, pressure, backendPort: backend?.port })];
  const entry = new URL('worker.mjs', import.meta.url);
  if (options.trace) print('phase    offered  admit ontime  limit   shed    cpu    p99');
  try {
    return await withStage({ config, entry, args }, (stage) => play(stage, phases, options.trace ? trace : undefined));
  } finally {
    backend?.stop();
  }
}

function contenderRow(name, [light, ...overload], seconds) {
  const during = (...phases) => summaryOf(seconds.filter(({ phase }) => phases.includes(phase)));
  const [calm, all, each] = [during(light), during(...overload), overload.map((phase) => during(phase))];
  return [
    name,
    percent(1 - calm.admitted / calm.offered),
    figure(all.onTime),
    figure(all.admitted - all.onTime),
    percent(all.onTime / all.admitted),
    each.map(({ onTime }) => onTime).join(' / '),
    each.map(({ cpu }) => cpu.toFixed(2)).join(' / '),
  ];
}

function groupRows(groups, seconds) {
  const calls = seconds.filter(({ phase }) => phase.name === 'spike').flatMap((second) => second.calls);
  return Object.entries(groups).map(([group, has]) => {
    const { offered, admitted, onTime } = scoreOf(calls.filter(({ path }) => has(path)));
    return [group, figure(offered), percent(admitted / offered), percent(onTime / offered)];
  });
}

async function compare(name, { title, contenders, groups, backend, ...trial }) {
  const phases = trial.phases(phaseSeconds);
  const rows = groups
    ? [['group', 'offered', 'served', 'served on time']]
    : [['contender', 'light refused', 'on time', 'late', 'share on time', 'on time by phase', 'CPU by phase']];
  for (const [contender, settings] of Object.entries(contenders)) {
    if (options.only && !options.only.split(',').includes(contender)) continue;
    const seconds = await run(settings, phases, backend);
    rows.push(...(groups ? groupRows(groups, seconds) : [contenderRow(contender, phases, seconds)]));
    if (options.svg && name === 'loop' && contender === 'headgate') writeFileSync(options.svg, pictureOf(seconds));
  }
  print('', title, ...table(rows));
}

async function checkCapacity({ target, learner, tester, phases }) {
  const learned = await run(learner, phases([30, 80, 50], Math.ceil(0.7 * phaseSeconds)));
  const { perSecond, low, high } = learned.at(-1).rule.adaptive.capacity ?? {};
  const steps = phases([120, 160, 200], Math.ceil(phaseSeconds / 2));
  const tested = await run(tester, steps);
  const [, under, over] = steps.map((step) => {
    const { admitted, cpu } = summaryOf(tested.filter(({ phase }) => phase === step));
    return { rate: admitted / step.seconds, cpu };
  });
  const found = under.rate + ((target - under.cpu) * (over.rate - under.rate)) / (over.cpu - under.cpu);
  const point = ({ rate, cpu }) => `CPU ${cpu.toFixed(2)} at ${figure(rate)}/s`;
  print(
    '',
    `Capacity estimated from at most 80/s: ${figure(perSecond)}/s (${figure(low)} to ${figure(high)})`,
    `Capacity found by a load test: ${figure(found)}/s (${point(under)}, ${point(over)})`,
    `Error: ${percent(perSecond / found - 1)}`,
  );
}

const known = [...Object.keys(TRIALS), 'capacity'];
const unknown = positionals.find((name) => !known.includes(name));
if (unknown) throw new Error(`There is no trial "${unknown}". Choose from ${known.join(', ')}.`);
for (const name of positionals.length > 0 ? positionals : known) {
  await (name === 'capacity' ? checkCapacity(CAPACITY_TRIAL) : compare(name, TRIALS[name]));
}
