// What every law that sets a limit for the whole service has in common: its rule, and the token bucket that enforces it.

export function adaptiveRule(limit, adaptive) {
  const plain = { name: 'service', match: {}, per: [], shadow: false, shards: 1, overrides: [], priorities: [] };
  const bounds = { strategy: 'capacity', min: 0, max: 1e9, guard: true };
  const bucket = { algorithm: 'token-bucket', windowMs: 1000, onOutage: 'local' };
  return { ...plain, ...bucket, limit, adaptive: { ...bounds, ...adaptive } };
}

/** Every law may move the limit between a fiftieth of the right rate and 30 times it. */
export function ruleOf({ startRate, right, signal, measures, target }) {
  const shares = measures === 'cpu' ? [signal] : [];
  return adaptiveRule(startRate, { min: right / 50, max: right * 30, targets: { [signal]: target }, shares });
}

const BURST_SECONDS = 0.05;
const BURST_REQUESTS = 8;

/** A model of what Redis does for an adaptive rule: one token bucket, with a threshold for each route within it. */
export class Bucket {
  #clock;
  #level;
  #routes = new Map();
  #maxWork = 1;

  constructor(scenario, clock) {
    this.#clock = clock;
    this.limit = scenario.startRate;
    this.#level = { used: scenario.at(0).offered > this.limit ? this.#depth : 0, at: 0 };
  }

  get #depth() {
    return Math.max(BURST_REQUESTS, BURST_SECONDS * this.limit);
  }

  setRoutes(routes) {
    const levelOf = (route) => this.#routes.get(route)?.level ?? { used: 0, at: 0 };
    this.#routes = new Map(routes.map(({ route, work, share }) => [route, { work, share, level: levelOf(route) }]));
    this.#maxWork = Math.max(...routes.map(({ work }) => work));
  }

  #drain(level, rate) {
    level.used = Math.max(0, level.used - (this.#clock.now - level.at) * rate);
    level.at = this.#clock.now;
    return level.used;
  }

  /** Returns 0 and charges the request, or else the seconds until it might pass. */
  take(cost, name) {
    const route = this.#routes.get(name) ?? this.#routes.get('*');
    const work = cost * (route?.work ?? 1);
    const burst = route && Math.max(BURST_REQUESTS * work, this.#depth * route.share);
    const within = route && this.#drain(route.level, route.share * this.limit) + work <= burst;
    const gap = this.#depth + 2 * this.#maxWork * cost - Math.max(0, work - cost);
    const depth = Math.max(cost, this.#depth) + (within ? gap : 0);
    const excess = this.#drain(this.#level, this.limit) + cost - depth;
    if (excess > 1e-9) return excess / this.limit;
    this.#level.used += work;
    if (within) route.level.used += work;
    return 0;
  }
}

/** A limit in front of the balancer, which `next(limit, tick)` gives for each coming period. */
export function limitLaw(scenario, clock, next) {
  const { min, max } = ruleOf(scenario).adaptive;
  const bucket = new Bucket(scenario, clock);
  return {
    get limit() {
      return bucket.limit;
    },
    arrive: (request) => (bucket.take(scenario.batch) === 0 ? request.start() : request.refuse()),
    tick(tick) {
      bucket.limit = Math.min(max, Math.max(min, next(bucket.limit, tick)));
    },
  };
}
