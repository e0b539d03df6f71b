// The simulated service: nodes that work through a queue in order, and a database behind them. Times are in seconds.

/** Conditions that a scenario's `at(t)` may change. */
export const USUAL = {
  offered: 2500,
  /** The seconds at the start of a period in which nothing arrives, for a spike that begins between two ticks. */
  lull: 0,
  nodes: 4,
  cores: 1,
  cost: 0.004,
  background: 0.05,
  /** Cost grows by this share for each 1,000 requests a second. */
  contention: 0,
  firstNodeSpeed: 1,
  refusalCost: 0,
  /** How often a client tries again after a refusal or a late answer. */
  retries: 0,
  connections: 8,
  /** The mean of an exponential query time; 0 for no database. */
  query: 0,
  /** Latency that no amount of shedding removes. */
  delay: 0,
  /** The routes of the ordinary traffic: each one's part of it, and its CPU and its wait as multiples of `cost`. */
  routes: [{ name: 'GET /', part: 1, cpu: 1 }],
  /** More traffic, as `{ name, rate, cpu }`. The name may be a function that makes one up. */
  flood: undefined,
  /** The share of the CPU that a batch job takes when the service leaves it free. */
  batchJob: 0,
};

/** Works through its requests in order. `onDone` hears of each at the moment that it is finished. */
export class ServiceNode {
  /** Seconds of CPU in use so far, as a share of its cores. */
  busy = 0;
  #queue = [];
  #head = 0;
  #cores = 1;
  #background = 0;
  #clock;
  #since;
  #onDone;
  #cancel;

  constructor(clock, onDone) {
    [this.#clock, this.#since, this.#onDone] = [clock, clock.now, onDone];
  }

  get #speed() {
    return this.#cores * (1 - this.#background);
  }

  configure(cores, background) {
    this.advance();
    [this.#cores, this.#background] = [cores, background];
    this.#schedule();
  }

  add(request) {
    this.advance();
    if (this.#queue.push(request) === this.#head + 1) this.#schedule();
  }

  advance() {
    const seconds = this.#clock.now - this.#since;
    const request = this.#queue[this.#head];
    if (request) request.work -= seconds * this.#speed;
    this.busy += request ? seconds : seconds * this.#background;
    this.#since = this.#clock.now;
  }

  #schedule() {
    this.#cancel?.();
    const request = this.#queue[this.#head];
    if (!request) return;
    this.#cancel = this.#clock.at(this.#clock.now + Math.max(0, request.work) / this.#speed, () => {
      this.advance();
      this.#queue[this.#head++] = undefined;
      this.#schedule();
      this.#onDone(request);
    });
  }
}

export class Database {
  freeAt = [];

  /** When a query that arrives at `t` and takes `seconds` is answered. */
  answerAt(t, seconds, connections) {
    let first = 0;
    for (let index = 1; index < connections; index++) {
      if ((this.freeAt[index] ?? 0) < (this.freeAt[first] ?? 0)) first = index;
    }
    this.freeAt[first] = Math.max(t, this.freeAt[first] ?? 0) + seconds;
    return this.freeAt[first];
  }
}

function cpuAt(now, rate) {
  const refused = Math.max(0, now.offered - rate) * (1 + now.retries);
  const work = rate * now.cost * (1 + (now.contention * rate) / 1000) + refused * now.refusalCost;
  return now.background + work / (now.nodes * now.cores * now.firstNodeSpeed);
}

/** The share of an M/M/c queue's answers that take longer than `seconds`. */
function shareSlowerThan(seconds, { connections, query }, rate) {
  const load = rate * query;
  if (load >= connections) return 1;
  let blocked = 1;
  for (let count = 1; count <= connections; count++) blocked = (load * blocked) / (count + load * blocked);
  const waits = blocked / (1 - (load / connections) * (1 - blocked));
  const spare = connections - load;
  const slow = Math.exp(-seconds / query);
  return slow + (waits * (slow - Math.exp((-spare * seconds) / query))) / (spare - 1);
}

/** The rate at which the service meets its target. Latency that shedding cannot cure does not count against it. */
export function rightRate({ measures, target }, now) {
  const fits = (rate) =>
    measures === 'p99' ? shareSlowerThan(target - now.cost, now, rate) <= 0.01 : cpuAt(now, rate) <= target;
  let [low, high] = [0, 1e7];
  while (high - low > 1e-3) {
    const middle = (low + high) / 2;
    if (fits(middle)) low = middle;
    else high = middle;
  }
  return low;
}
