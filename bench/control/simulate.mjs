// Runs one law against one scenario, request by request. Arrivals are open-loop Poisson and go round the nodes in
// turn. Work queues, and is done even when its answer will be late. Times are in seconds.
import { createRandom } from './random.mjs';
import { Database, rightRate, ServiceNode, USUAL } from './service.mjs';

export const PERIOD = 0.5;
const STEPS_A_PERIOD = 20;
const STEP = PERIOD / STEPS_A_PERIOD;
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
  /** The starting limit, as a multiple of the right one. */
  start: 1,
  /** Requests that arrive together, to keep very high rates quick to simulate. */
  batch: 1,
};

/** Fills in a scenario's defaults and what follows from them. */
export function complete(scenario) {
  const filled = { ...DEFAULTS, ...scenario };
  const at = (t) => ({ ...USUAL, ...scenario.at(t) });
  const right = rightRate(filled, at(0));
  return { ...filled, signal: filled.signal ?? filled.measures, at, right, startRate: right * filled.start };
}

/** An agent: samples its node once a period, at its own phase. */
function createAgent(scenario, random, node, latencies) {
  const samples = [];
  let [sampledAt, busy, latest] = [node.clock, 0, undefined];
  const p99 = (t) => {
    const recent = latencies.filter(({ at }) => at > t - Math.max(1, scenario.refresh) && at <= t);
    return recent.map(({ seconds }) => seconds).sort((a, b) => a - b)[Math.floor(recent.length * 0.99)];
  };
  return (t) => {
    if (t - sampledAt > (latest ? scenario.refresh : PERIOD) - PERIOD / 2) {
      const cpu = (node.busy - busy) / (t - sampledAt) + scenario.noise * random.normal();
      [sampledAt, busy] = [t, node.busy];
      latest = { cpu: Math.min(1, Math.max(0, cpu)), p99: scenario.measures === 'p99' ? (p99(t) ?? latest?.p99) : 0 };
    }
    samples.push(latest);
    const seen = samples.at(-1 - Math.round(scenario.late / PERIOD));
    return seen?.[scenario.measures] === undefined ? undefined : { t, cpu: seen.cpu, value: seen[scenario.measures] };
  };
}

/**
 * `createLaw(scenario)` gives `{ admits(t, node, index), tick({ t, served, denied, reports }), done?, limit? }`.
 * Its `start(t, index)`, if any, hears of each admitted request, and returns what to call with the time of the answer.
 * Returns the harm and a row for each period.
 */
export function simulate(rawScenario, createLaw, seed) {
  const scenario = complete(rawScenario);
  const { batch, deadline } = scenario;
  const [arrivals, chance] = [createRandom(seed), createRandom(seed + 1e6)];
  const law = createLaw(scenario);
  const rows = Array.from({ length: scenario.seconds / PERIOD }, (_, index) => {
    return { t: index * PERIOD, offered: 0, served: 0, denied: 0, late: 0 };
  });
  const database = new Database();
  const [nodes, agents, reports, latencies, retries] = [[], [], [], [], []];
  let now = scenario.at(0);
  let turn = 0;

  const retry = (t, tries) => {
    if (tries >= now.retries) return;
    const step = Math.ceil((t + RETRY_AFTER * chance.between(0.5, 1.5)) / STEP);
    retries[step] ??= [];
    retries[step].push(tries + 1);
  };
  const finish = (request, t) => {
    const queried = now.query ? database.answerAt(t, now.query * chance.exponential(), now.connections) : t;
    const seconds = queried + now.delay - request.t;
    if (scenario.measures === 'p99') latencies.push({ at: request.t + seconds, seconds });
    law.done?.(request.index, t, t - request.t);
    request.answer?.(request.t + seconds);
    if (seconds <= deadline) return;
    request.row.late += batch;
    retry(t, request.tries);
  };
  const arrive = (t, row, tries, servedRate) => {
    const index = turn++ % now.nodes;
    nodes[index].advance(t);
    if (!law.admits(t, nodes[index], index)) {
      row.denied += batch;
      return retry(t, tries);
    }
    // The limiter stands in front of the balancer, so only what it admits takes turns.
    row.served += batch;
    const cost = (now.cost * (1 + (now.contention * servedRate) / 1000)) / (index === 0 ? now.firstNodeSpeed : 1);
    const work = batch * cost * chance.between(0.5, 1.5);
    nodes[index].add({ t, row, tries, index, work, answer: law.start?.(t, index) });
    return true;
  };

  rows.forEach((row, period) => {
    now = scenario.at(row.t);
    const before = rows[period - 1];
    while (nodes.length < now.nodes) {
      const node = Object.assign(new ServiceNode(finish), { clock: row.t });
      const phase = Math.floor(chance.uniform() * STEPS_A_PERIOD);
      agents.push({ phase, sample: createAgent(scenario, chance, node, latencies) });
      nodes.push(node);
    }
    const refusing = (((before?.denied ?? 0) / PERIOD) * now.refusalCost) / (now.nodes * now.cores);
    for (const node of nodes) Object.assign(node, { cores: now.cores, background: now.background + refusing });
    const servedRate = (before?.served ?? 0) / PERIOD;
    const send = (t, tries) => {
      if (!arrive(t, row, tries, servedRate) && !law.local) turn -= 1;
    };

    for (let step = 0; step < STEPS_A_PERIOD; step++) {
      const [from, to] = [row.t + step * STEP, row.t + (step + 1) * STEP];
      for (const tries of retries[period * STEPS_A_PERIOD + step] ?? []) send(from, tries);
      const gap = () => (arrivals.exponential() * batch) / now.offered;
      for (let t = from + gap(); t < to; t += gap()) {
        row.offered += batch;
        send(t, 0);
      }
      nodes.forEach((node, index) => {
        node.advance(to);
        if (agents[index].phase !== step) return;
        const report = agents[index].sample(to);
        if (index < now.nodes && report) reports[index] = report;
      });
    }
    const t = row.t + PERIOD;
    while (latencies[0]?.at < t - scenario.refresh - 2) latencies.splice(0, 64);
    Object.assign(row, { right: rightRate(scenario, now), limit: law.limit, value: reports[0]?.value });
    row.note = law.tick({ t, served: row.served, denied: row.denied, reports });
  });
  for (const node of nodes) node.advance(Number.MAX_SAFE_INTEGER);
  return { harm: harmOf(rows.filter((row) => row.t >= scenario.unscored)), rows };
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
