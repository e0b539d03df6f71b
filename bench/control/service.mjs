// The simulated service: nodes that work through a queue in order, and a database behind them. Times are in seconds.

/** Conditions that a scenario's `at(t)` may change. */
export const USUAL = {
  offered: 2500,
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
};

export class ServiceNode {
  queue = [];
  head = 0;
  clock = 0;
  busy = 0;
  /** Core-seconds of work waiting. */
  backlog = 0;
  cores = 1;
  background = 0;

  constructor(onDone) {
    this.onDone = onDone;
  }

  get inFlight() {
    return this.queue.length - this.head;
  }

  get waitSeconds() {
    return this.backlog / (this.cores * (1 - this.background));
  }

  add(request) {
    this.queue.push(request);
    this.backlog += request.work;
  }

  advance(t) {
    const speed = this.cores * (1 - this.background);
    const available = (t - this.clock) * speed;
    let left = available;
    while (left > 0 && this.inFlight > 0) {
      const request = this.queue[this.head];
      const done = Math.min(left, request.work);
      request.work -= done;
      left -= done;
      if (request.work > 0) break;
      this.queue[this.head++] = undefined;
      this.onDone(request, t - left / speed);
    }
    this.backlog -= available - left;
    this.busy += (available - left) / this.cores + (t - this.clock) * this.background;
    this.clock = t;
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
