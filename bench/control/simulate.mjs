// Runs one law against one scenario, request by request. Arrivals are open-loop Poisson and go round the nodes in
// turn. Work queues, and is done even when its answer will be late. Times are in seconds.
import { SimulatedClock } from './clock.mjs';
import { createRandom } from './random.mjs';
import { Database, rightRate, ServiceNode, USUAL } from './service.mjs';

export const PERIOD = 0.5;
/** Long enough for any backlog to be worked off and scored. */
const AFTERMATH = 3600;
const RETRY_AFTER = 0.5;

const DEFAULTS = {
  seconds: 120,
  unscored: 20,
  /** What is measured, `cpu` or `p99`, and the name under which the law sees it. */
  measures: 'cpu',
  signal: undefined,
  target: 0.8,
  deadline: 0.25,
  noise: 0.03,
  /** The signal is this old, or is refreshed this seldom. Its timestamp shows neither. */
  late: 0,
  refresh: PERIOD,
  /** When in each period the signal is read. By default each node has a time of its own. */
  phase: undefined,
  /** The starting limit, as a multiple of the right one. */
  start: 1,
  /** Requests that arrive together, to keep very high rates quick to simulate. */
  batch: 1,
  /** True when traffic with no queue still reports how long it took, as the PHP client does. */
  timed: false,
};

/** Fills in a scenario's defaults and what follows from them. */
export function complete(scenario) {
  const filled = { ...DEFAULTS, ...scenario };
  const at = (t) => ({ ...USUAL, ...scenario.at(t) });
  const right = rightRate(filled, at(0));
  return { ...filled, signal: filled.signal ?? filled.measures, at, right, startRate: right * filled.start };
}

/** An agent: samples its node once a period, at its own phase. */
function createAgent(scenario, random, clock, node, latencies) {
  const samples = [];
  let [sampledAt, busy, latest] = [clock.now, 0, undefined];
  const p99 = (t) => {
    const recent = latencies.filter(({ at }) => at > t - Math.max(1, scenario.refresh) && at <= t);
    return recent.map(({ seconds }) => seconds).sort((a, b) => a - b)[Math.floor(recent.length * 0.99)];
  };
  return (batchJob) => {
    const t = clock.now;
    node.advance();
    if (t - sampledAt > (latest ? scenario.refresh : PERIOD) - PERIOD / 2) {
      const cpu = (node.busy - busy) / (t - sampledAt) + batchJob + scenario.noise * random.normal();
      [sampledAt, busy] = [t, node.busy];
      latest = { cpu: Math.min(1, Math.max(0, cpu)), p99: scenario.measures === 'p99' ? (p99(t) ?? latest?.p99) : 0 };
    }
    samples.push(latest);
    const seen = samples.at(-1 - Math.round(scenario.late / PERIOD));
    return seen?.[scenario.measures] === undefined ? undefined : { t, cpu: seen.cpu, value: seen[scenario.measures] };
  };
}

const emptyRow = (t) => ({ t, offered: 0, served: 0, denied: 0, late: 0, bystanders: 0, bystandersOnTime: 0 });

function pickRoute({ routes, offered, flood }, random) {
  if (!flood && routes.length === 1) return routes[0];
  let left = (random.uniform() * (offered + (flood?.rate ?? 0))) / offered;
  for (const route of routes) {
    left -= route.part;
    if (left < 0) return route;
  }
  return flood ?? routes[0];
}

/**
 * `createLaw(scenario, clock)` gives `{ arrive(request), tick({ t, served, denied, reports }), limit?, local? }`.
 * Now or later, `arrive` calls the request's `refuse()`, or its `start(onAnswer)`. A `local` law runs on each node,
 * after the balancer, and the request's `index` says on which. Resolves to the harm and a row for each period.
 */
export async function simulate(rawScenario, createLaw, seed) {
  const scenario = complete(rawScenario);
  const { batch, deadline } = scenario;
  const [arrivals, chance] = [createRandom(seed), createRandom(seed + 1e6)];
  const clock = new SimulatedClock();
  const law = createLaw(scenario, clock);
  const rows = Array.from({ length: scenario.seconds / PERIOD }, (_, index) => emptyRow(index * PERIOD));
  const database = new Database();
  const [nodes, agents, reports, latencies] = [[], [], [], []];
  let [now, row, servedRate, turn] = [scenario.at(0), rows[0], 0, 0];

  const retry = ({ route, tries }) => {
    if (tries >= now.retries || !row) return;
    clock.at(clock.now + RETRY_AFTER * chance.between(0.5, 1.5), () => row && send(route, tries + 1));
  };
  const finish = (request) => {
    const t = clock.now;
    const queried = now.query ? database.answerAt(t, now.query * chance.exponential(), now.connections) : t;
    const answerAt = queried + now.delay + now.cost * (request.route.wait ?? 0);
    // An app's own histogram starts when the request is let in. The client's patience starts when it arrives.
    if (scenario.measures === 'p99') latencies.push({ at: answerAt, seconds: answerAt - request.startedAt });
    if (request.onAnswer) clock.at(answerAt, request.onAnswer);
    if (answerAt - request.t > deadline) {
      request.row.late += batch;
      retry(request);
    } else if (request.route.part) request.row.bystandersOnTime += batch;
  };
  function start(onAnswer) {
    if (!row) return;
    row.served += batch;
    const index = law.local ? this.index : turn++ % now.nodes;
    const cost = (now.cost * (1 + (now.contention * servedRate) / 1000)) / (index === 0 ? now.firstNodeSpeed : 1);
    this.work = batch * cost * this.route.cpu * chance.between(0.5, 1.5);
    [this.startedAt, this.onAnswer] = [clock.now, onAnswer];
    nodes[index].add(this);
  }
  function refuse() {
    if (row) row.denied += batch;
    retry(this);
  }
  const send = (route, tries) => {
    const name = typeof route.name === 'function' ? route.name() : route.name;
    const index = law.local ? turn++ % now.nodes : 0;
    law.arrive({
      t: clock.now,
      row,
      route,
      name,
      tries,
      index,
      start,
      refuse,
      work: 0,
      startedAt: 0,
      onAnswer: undefined,
    });
  };
  const scheduleArrival = (after = clock.now) => {
    const t = after + (arrivals.exponential() * batch) / (now.offered + (now.flood?.rate ?? 0));
    if (t < row.t + PERIOD) clock.at(t, arrive);
  };
  const arrive = () => {
    const route = pickRoute(now, arrivals);
    row.offered += batch;
    if (route.part) row.bystanders += batch;
    send(route, 0);
    scheduleArrival();
  };

  for (const [period, current] of rows.entries()) {
    [row, now] = [current, scenario.at(current.t)];
    const before = rows[period - 1];
    while (nodes.length < now.nodes) {
      const node = new ServiceNode(clock, finish);
      agents.push({
        phase: scenario.phase ?? chance.between(0.05, 1) * PERIOD,
        sample: createAgent(scenario, chance, clock, node, latencies),
      });
      nodes.push(node);
    }
    const refusing = (((before?.denied ?? 0) / PERIOD) * now.refusalCost) / (now.nodes * now.cores);
    for (const node of nodes) node.configure(now.cores, now.background + refusing);
    servedRate = (before?.served ?? 0) / PERIOD;
    agents.forEach(({ phase, sample }, index) => {
      clock.at(row.t + phase, () => {
        const report = sample(now.batchJob);
        if (index < now.nodes && report) reports[index] = report;
      });
    });
    scheduleArrival(row.t + now.lull);
    const t = row.t + PERIOD;
    await clock.runUntil(t);
    while (latencies[0]?.at < t - scenario.refresh - 2) latencies.splice(0, 64);
    const fleetValue = reports.reduce((sum, { value }) => sum + value, 0) / reports.length;
    Object.assign(row, { right: rightRate(scenario, now), limit: law.limit, value: reports[0]?.value, fleetValue });
    row.verdict = law.tick({ t, served: row.served, denied: row.denied, reports });
  }
  row = undefined;
  await clock.runUntil(scenario.seconds + AFTERMATH);
  return { harm: harmOf(rows.filter(({ t }) => t >= scenario.unscored)), rows };
}

/** (Late answers + refusals that an oracle would have served) ÷ what the oracle serves, settled every two seconds. */
function harmOf(rows) {
  let [harm, oracle] = [0, 0];
  for (let index = 0; index < rows.length; index += 4) {
    const span = rows.slice(index, index + 4);
    const sum = (read) => span.reduce((total, row) => total + read(row), 0);
    const fits = Math.min(
      sum((row) => row.offered),
      sum((row) => row.right * PERIOD),
    );
    oracle += fits;
    harm += sum((row) => row.late) + Math.max(0, fits - sum((row) => row.served));
  }
  return harm / oracle;
}
