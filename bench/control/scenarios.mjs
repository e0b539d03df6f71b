// Unless a scenario says otherwise: four one-core nodes, 4 ms a request, background 0.05, a CPU target of 0.8 (which
// is 750 requests a second), 2,500 offered, a 250 ms deadline, and a start at the right limit.
import { createRandom } from './random.mjs';
import { rightRate, USUAL } from './service.mjs';

/** `change` holds from 40 s to 80 s. */
const meanwhile =
  (change, always = {}) =>
  (t) => ({ ...always, ...(t >= 40 && t < 80 && change) });

const DATABASE = { cost: 0.0005, query: 0.01 };

export const SCENARIOS = {
  spike: { at: meanwhile({ offered: 8000 }, { offered: 300 }) },
  pulses: { at: (t) => ({ offered: t % 20 >= 16 ? 6000 : 250 }) },
  costlier: { at: meanwhile({ cost: 0.012 }) },
  neighbour: { at: meanwhile({ background: 0.55 }) },
  'node loss': { at: meanwhile({ nodes: 2 }) },
  'quiet deploy': { at: (t) => ({ offered: t < 70 ? 150 : 5000, cost: t < 30 ? 0.004 : 0.01 }) },
  ramp: { at: (t) => ({ offered: 100 + 20 * t }) },
  'busy host': { at: (t) => ({ background: 0.4, offered: t < 50 ? 100 : 4000 }) },
  'late signal': { late: 3, at: meanwhile({ cost: 0.008 }) },
  'start 10x high': { start: 10, unscored: 0, at: () => ({}) },
  'start 10x low': { start: 0.1, unscored: 0, at: () => ({}) },
  'capacity 20/s': { deadline: 1.5, at: meanwhile({ cost: 0.3 }, { cost: 0.15, offered: 70 }) },
  'capacity 100,000/s': { batch: 50, at: meanwhile({ cost: 0.00096 }, { cores: 16, cost: 0.00048, offered: 300_000 }) },
  'cost grows with load': { at: meanwhile({ offered: 4000 }, { offered: 200, cost: 0.002, contention: 1.5 }) },
  'slow database': { measures: 'p99', target: 0.15, at: meanwhile({ query: 0.02 }, DATABASE) },
  'incurable latency': { measures: 'p99', target: 0.15, deadline: 0.5, at: meanwhile({ delay: 0.2 }, DATABASE) },
  'one slow node': { at: meanwhile({ firstNodeSpeed: 0.5 }) },
  retries: { at: meanwhile({ cost: 0.008 }, { offered: 1500, retries: 2, refusalCost: 0.0001 }) },
  'signal every 15 s': { signal: 'busy', refresh: 15, at: meanwhile({ cost: 0.008 }) },
};

/** A service, a signal and two minutes of trouble, all drawn from `seed`. */
export function randomScenario(seed) {
  const random = createRandom(seed);
  const latency = random.uniform() < 0.25;
  const [nodes, cores] = [random.pick([1, 2, 3, 6, 12]), random.pick([1, 2, 4])];
  const cost = (nodes * cores) / random.scale(150, 2500);
  const query = random.scale(0.004, 0.02);
  const usual = latency
    ? { nodes, cores, cost: 0.0002, query, connections: random.pick([4, 8, 16]) }
    : { nodes, cores, cost, background: random.between(0, 0.3), contention: random.pick([0, 0, 0.3]) };
  const target = latency ? query * random.between(12, 25) : random.between(0.6, 0.88);
  const scenario = {
    measures: latency ? 'p99' : 'cpu',
    target,
    deadline: latency ? 2 * target : Math.max(random.scale(0.15, 1), (10 * cost) / cores),
    noise: random.between(0.01, 0.05),
    late: random.pick([0, 0, 0, 0, 1, 2.5]),
    start: random.scale(1 / 3, 3),
  };
  const right = rightRate(scenario, { ...USUAL, ...usual });
  const troubles = latency
    ? [() => ({ query: query * random.between(0.6, 2) })]
    : [
        () => ({ cost: cost * random.scale(0.5, 3) }),
        () => ({ background: random.between(0.1, target - 0.2) }),
        () => ({ nodes: Math.ceil(nodes * random.between(0.4, 1)) }),
      ];
  const phases = [];
  for (let from = 0; from < 120; from += 2 * Math.round(random.between(8, 20))) {
    const trouble = from > 0 && random.uniform() < 0.6 ? random.pick(troubles)() : {};
    phases.push({ from, now: { ...usual, offered: right * random.scale(0.25, 6), ...trouble } });
  }
  return { ...scenario, at: (t) => phases.findLast((phase) => phase.from <= t).now };
}
