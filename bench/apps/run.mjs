// Real apps in an overload, behind Headgate and behind HAProxy. See docs/benchmarks/apps.md.
import { parseArgs } from 'node:util';
import { sum } from '../../dist/config/numbers.js';
import { installPrograms } from '../../scripts/setup/install-programs.mjs';
import { addServersToPath, REDIS } from '../../scripts/setup/programs.mjs';
import { freePort } from '../../test/support/process.js';
import { cpuMsWithChildren } from '../processes.mjs';
import { printTable } from '../table.mjs';
import { DEADLINE_MS, get, measureCapacity, offer, poolFor } from './load.mjs';
import { HAPROXY, startHaproxy, startHeadgate } from './protections.mjs';

const LIGHT_SHARE = 1 / 3;
const OVERLOAD = 5;
const USERS = 5000;
const CRAWLERS = 200;
const SPIKE_CPU = 0.95;

const text = (value) => ({ type: 'string', default: value });
const { values: options } = parseArgs({
  options: {
    apps: text('wordpress,datasette'),
    scenarios: text('crawler,spike'),
    protections: text('haproxy,proxy,auth,php'),
    maxconn: text('1,2,3,4,6,8'),
    light: text('12'),
    seconds: text('20'),
    rounds: text('1'),
    timeline: { type: 'boolean' },
    yes: { type: 'boolean' },
  },
});
const listed = (name) => options[name].split(',');
const seconds = Number(options.seconds);

const isRefused = ({ status }) => status === 429 || status === 503;
const isOnTime = ({ status, ms }) => status === 200 && ms <= DEADLINE_MS;
const percent = (part, whole) => `${((100 * part.length) / Math.max(1, whole.length)).toFixed(1)}%`;

async function printTimeline(app, requests, daemon) {
  for (let second = 0; second < seconds; second++) {
    const sent = requests.filter(({ atMs }) => Math.floor(atMs / 1000) === second);
    const tally = (some) =>
      `${some.filter(isOnTime).length} on time, ${some.filter(isRefused).length} refused of ${some.length}`;
    const pages = sent.filter(({ path }) => !app.isCostly(path));
    console.log(`  ${second} s: pages ${tally(pages)}; costly ${tally(sent.filter(({ path }) => app.isCostly(path)))}`);
  }
  if (daemon) console.log((await daemon.cli('explain', 'service')).stdout);
}

/** Light traffic first, for a daemon to learn from, and then the overload. */
async function trial(app, { port, pid, daemon, stop }, { light, overload }) {
  const pool = poolFor(port);
  const before = daemon ? await offer(pool, app.host, [light], Number(options.light), 3) : [];
  const cpuMsBefore = cpuMsWithChildren(pid);
  const requests = await Promise.all(await offer(pool, app.host, overload, seconds, 4));
  const cpuMs = cpuMsWithChildren(pid) - cpuMsBefore;
  const calm = await Promise.all(before);
  if (options.timeline) await printTimeline(app, requests, daemon);
  await Promise.all([pool.destroy(), stop()]);
  return { requests, calm, cpuMs };
}

function rowOf(app, protection, trials) {
  const [requests, calm] = [trials.flatMap((each) => each.requests), trials.flatMap((each) => each.calm)];
  const admitted = requests.filter((request) => !isRefused(request));
  const pages = requests.filter(({ path }) => !app.isCostly(path));
  const onTime = admitted.filter(isOnTime);
  const allSeconds = seconds * trials.length;
  return {
    protection,
    'admitted on time': percent(onTime, admitted),
    'pages served': percent(pages.filter(isOnTime), pages),
    'on-time answers a second': onTime.length / allSeconds,
    'each round': trials.map((each) => (each.requests.filter(isOnTime).length / seconds).toFixed(0)).join(', '),
    'its own CPU, % of a core': Math.round(sum(trials.map(({ cpuMs }) => cpuMs)) / allSeconds / 10),
    'light traffic refused': calm.length > 0 ? `${calm.filter(isRefused).length} of ${calm.length}` : '',
  };
}

/** Resolves when the app answers quickly, so that one trial's backlog does not reach the next. */
async function untilIdle(app) {
  const pool = poolFor(app.port);
  const isQuick = async () => {
    const startMs = performance.now();
    return (await get(pool, app.host, '/')) === 200 && performance.now() - startMs < DEADLINE_MS / 2;
  };
  await app.until(isQuick, { what: 'the app to answer quickly', timeoutMs: 60_000 });
  await pool.destroy();
}

async function benchmark(appName, app, apiPort) {
  await untilIdle(app);
  await measureCapacity(app, app.ordinary, 1);
  const [capacity, costlyCapacity] = [
    await measureCapacity(app, app.ordinary, 3),
    await measureCapacity(app, app.costly, 1),
  ];
  console.log(
    `\n${appName} serves ${capacity.toFixed(0)} ordinary requests a second, or ${costlyCapacity.toFixed(0)} costly ones.`,
  );

  const light = { rate: LIGHT_SHARE * capacity, pathOf: app.ordinary, clients: USERS };
  const crawler = { rate: OVERLOAD * costlyCapacity, pathOf: app.costly, clients: CRAWLERS };
  const scenarios = {
    crawler: { light, overload: [light, crawler] },
    spike: { light, overload: [{ ...light, rate: OVERLOAD * capacity }], cpu: SPIKE_CPU },
  };
  for (const scenarioName of listed('scenarios')) {
    const scenario = scenarios[scenarioName];
    const contenders = {
      haproxy: listed('maxconn').map((most) => [`HAProxy, maxconn ${most}`, () => startHaproxy(app.port, most)]),
      proxy: [['Headgate proxy', () => startHeadgate({ appPort: app.port, cpu: scenario.cpu })]],
    };
    for (const [way, port] of Object.entries(app.askingPorts)) {
      const start = async () => ({ ...(await startHeadgate({ apiPort, cpu: scenario.cpu })), port });
      contenders[way] = [[`Headgate, asked by ${way === 'php' ? 'PHP' : 'nginx'}`, start]];
    }
    const chosen = listed('protections')
      .flatMap((protection) => contenders[protection] ?? [])
      .map(([name, start]) => ({ name, start, trials: [] }));
    for (let round = 0; round < Number(options.rounds); round++) {
      for (const { start, trials } of chosen) {
        await untilIdle(app);
        trials.push(await trial(app, await start(), scenario));
      }
    }
    printTable(
      `${appName}: ${scenarioName}`,
      chosen.map(({ name, trials }) => rowOf(app, name, trials)),
    );
  }
}

addServersToPath();
for (const appName of listed('apps')) {
  const { programs, start } = await import(`./${appName}.mjs`);
  await installPrograms([REDIS, HAPROXY, ...programs]);
  const apiPort = await freePort();
  const app = await start(apiPort);
  try {
    await benchmark(appName, app, apiPort);
  } finally {
    await app.stop();
  }
}
