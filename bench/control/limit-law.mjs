// What every law that sets a cluster-wide limit has in common: the token bucket that enforces it.
import { PERIOD } from './simulate.mjs';

/** The simulation's time 0 on the clock that strategies see. */
const EPOCH_MS = 1_700_000_000_000;

export function adaptiveRule(limit, adaptive) {
  const plain = { name: 'service', match: {}, per: [], shadow: false, shards: 1, overrides: [], priorities: [] };
  const bounds = { strategy: 'capacity', min: 0, max: 1e9, guard: true };
  const bucket = { algorithm: 'token-bucket', windowMs: 1000, onOutage: 'local' };
  return { ...plain, ...bucket, limit, adaptive: { ...bounds, ...adaptive } };
}

/** Every law may move the limit between a fiftieth of the right rate and 30 times it. */
export function ruleOf({ startRate, right, signal, target }) {
  return adaptiveRule(startRate, { min: right / 50, max: right * 30, targets: { [signal]: target } });
}

/** `next(limit, tick)` gives the limit for the coming period, or `{ limit, reason }`. */
export function limitLaw(scenario, depthOf, next) {
  const rule = ruleOf(scenario);
  const { floor, ratio } = depthOf(rule);
  let [spent, spentAt] = [scenario.at(0).offered > rule.limit ? Infinity : 0, 0];
  return {
    limit: rule.limit,
    admits(t) {
      [spent, spentAt] = [Math.max(0, spent - (t - spentAt) * this.limit), t];
      const depth = Math.max(floor, ratio * this.limit, scenario.batch);
      spent = Math.min(spent, depth);
      if (spent + scenario.batch > depth) return false;
      spent += scenario.batch;
      return true;
    },
    tick(tick) {
      const verdict = next(this.limit, tick);
      this.limit = Math.min(rule.adaptive.max, Math.max(rule.adaptive.min, verdict.limit ?? verdict));
      return verdict.reason;
    },
  };
}

/** The production guard on each node, in front of `law`. It hears of each answer when that is due. */
function guarded(law, { Flights, AnswerTimes }, scenario, apps) {
  const appOf = (index, t) => {
    apps[index] ??= { flights: new Flights(), times: new AnswerTimes(), answers: [], shed: 0 };
    const app = apps[index];
    while (app.answers.at(-1)?.at <= t) {
      const { flight, at } = app.answers.pop();
      app.flights.finish(flight, at * 1000);
      if (flight.unqueued) app.times.add(at * 1000 - flight.startMs);
    }
    return app;
  };
  return {
    local: true,
    get limit() {
      return law.limit;
    },
    admits(t, _node, index) {
      const app = appOf(index, t);
      if (app.flights.sheds(1, t * 1000)) {
        app.shed += scenario.batch;
        return false;
      }
      if (law.admits(t)) return true;
      app.flights.arm(t * 1000);
      return false;
    },
    start(t, index) {
      const { flights, answers } = apps[index];
      const flight = flights.start(t * 1000);
      return (at) => answers.splice(answers.findLastIndex((answer) => answer.at > at) + 1, 0, { flight, at });
    },
    tick: (tick) => law.tick(tick),
  };
}

/**
 * The production strategy, and with `guard`, the classes that it is made of, the production guard too. It takes the code as arguments so that tests
 * can pass the sources and benchmarks the build.
 */
export function headgateLaw({ steer, depthOf, guard }) {
  return (scenario) => {
    const rule = ruleOf(scenario);
    const apps = [];
    let [memory, shedBefore] = [undefined, 0];
    const law = limitLaw(scenario, depthOf, (_, { t, served, denied, reports }) => {
      const nodes = reports.flatMap((report, index) => {
        if (t - report.t > 30) return [];
        const atMs = EPOCH_MS + report.t * 1000;
        const signals = { [scenario.signal]: { value: report.value, atMs } };
        const answerMs = apps[index]?.times.take();
        return { node: `node-${index}`, atMs, startedAtMs: 0, cores: 1, signals, failures: {}, answerMs };
      });
      const shed = apps.reduce((sum, app) => sum + app.shed, 0) - shedBefore;
      shedBefore += shed;
      const times = { nowMs: EPOCH_MS + t * 1000, elapsedMs: PERIOD * 1000 };
      const verdict = steer({ rule, ...times, served, denied, shed, nodes, pinned: false, memory });
      memory = JSON.parse(JSON.stringify(verdict.memory));
      return verdict;
    });
    return guard ? guarded(law, guard, scenario, apps) : law;
  };
}
