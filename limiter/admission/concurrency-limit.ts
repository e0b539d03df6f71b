// How many requests may run at once. Like TCP Vegas, it keeps a small, constant queue at the bottleneck:
//
//   gradient = (calm service time + target delay) / service time
//   limit    = gradient × concurrency                                  by Little's law
//
// Each request is compared with its own route's calm time. A moving average of all service times, as in Gradient2,
// fails twice: it follows a standing queue upward, and a change in the mix of routes looks like a queue.
//
// So calm times are learned only from requests that started at the usual concurrency or, in an overload, during a probe.
import type { Route } from '../routes/route.ts';
import type { Entry } from './entry.ts';
import { Probe } from './probe.ts';
import { SampleWindow, targetOf } from './sample-window.ts';
import { SaturationDetector } from './saturation.ts';

const INITIAL_LIMIT = 8;
/** While the service is not saturated, the limit is at least this. */
const MIN_CALM_LIMIT = 4;
const MAX_LIMIT = 100_000;
/** Once cut, the limit grows by at least this, so that processes which share a backend come to equal limits. */
const ADDITIVE_STEP = 0.5;
/** A limit that is not in use falls to twice what is over about this long, so that a spike does not find it wide open. */
const UNUSED_MEMORY_MS = 5000;
/** The limit grows to at most this many times what the rate of ends needs, by Little's law. */
const SUSTAINED_MARGIN = 1.5;
const RECENT_MEMORY_MS = 500;
const MIN_WINDOW_MS = 20;
const MIN_WINDOW_SAMPLES = 3;
/** Saturation is remembered for this many service times, and at least a second. */
const SATURATION_MEMORY = 4;
const MIN_SATURATION_MS = 1000;
/** When too few requests end to show what fits, the limit doubles after requests have waited this long. */
const MIN_STALL_MS = 100;
/** It waits longer when others were this many times slower than usual, and in a surge for this many service times. */
const SUSPECT_STALL_MS = 500;
const SUSPECT_SLOWDOWN = 2;
const SURGE_STALL = 3;
const SLOWDOWN_GAIN = 1 / 4;

const saturationMemoryOf = (tookMs: number): number => Math.max(MIN_SATURATION_MS, SATURATION_MEMORY * tookMs);

export class ConcurrencyLimit {
  /** Set by the queue while it refuses a good part of the traffic. */
  overloaded = false;
  #limit = INITIAL_LIMIT;
  /** The recent service time of the requests that do most of the work. */
  #serviceMs = 0;
  /** How many times their calm time the last few requests took, as a geometric mean. */
  #slowdown = 1;
  #saturatedUntilMs = 0;
  /** When the limit last doubled for want of answers, or slow ones last came. */
  #stalledSinceMs = 0;
  /**
   * The limit does not double for want of answers before this. In an overload, a cut limit and its probes make answers
   * rare although the service is not stuck, so each answer puts this off.
   */
  #heldDownUntilMs = 0;
  /** The latest start of a request that was answered, and of one that timed out. */
  #answeredStartMs = Number.NEGATIVE_INFINITY;
  #timedOutStartMs = Number.NEGATIVE_INFINITY;
  /** Timeouts count as saturation until then, or until a request that started after them is answered. */
  #silentUntilMs = 0;
  /** The routes for which the limit was last cut. */
  #slowRoutes: Route[] = [];
  #window: SampleWindow | undefined;
  readonly #probe = new Probe();
  readonly #detector = new SaturationDetector();

  at(nowMs: number): number {
    if (this.overloaded)
      return Math.round(Math.min(this.#limit, this.#probe.isOn(nowMs) ? this.#probe.limit : MAX_LIMIT));
    return Math.max(this.isSaturated(nowMs) ? 1 : MIN_CALM_LIMIT, Math.round(this.#limit));
  }

  /** True when requests have lately been shown to queue. Without that, waiting means only that the limit is too low. */
  isSaturated(nowMs: number): boolean {
    const silent = nowMs < this.#silentUntilMs && this.#timedOutStartMs >= this.#answeredStartMs;
    return silent || nowMs < this.#saturatedUntilMs;
  }

  get isSurge(): boolean {
    return this.#detector.isSurge;
  }

  arrived(nowMs: number): void {
    this.#window ??= new SampleWindow(nowMs);
    this.#detector.arrived(nowMs);
  }

  /** Notes that a request has taken the `concurrency`th slot. */
  start(entry: Entry, concurrency: number, nowMs: number): void {
    const { calmMs = 0 } = entry.request.route;
    entry.concurrency = concurrency;
    entry.probe = this.overloaded && concurrency <= this.at(nowMs) && this.#probe.measures(calmMs, nowMs);
    entry.calm = !this.overloaded && !this.isSaturated(nowMs) && concurrency <= this.#detector.usualConcurrency + 0.5;
  }

  sample(entry: Entry, tookMs: number, inFlight: number, nowMs: number): void {
    const { route, cost } = entry.request;
    const known = route.calmMs !== undefined;
    if (!route.observe(entry.startedAtMs, tookMs, cost, this.#slowdown)) return;
    this.#answeredStartMs = Math.max(this.#answeredStartMs, entry.startedAtMs);
    const heldDown = this.overloaded && nowMs < Math.max(this.#saturatedUntilMs, this.#heldDownUntilMs);
    if (heldDown) this.#heldDownUntilMs = Math.max(this.#heldDownUntilMs, nowMs + saturationMemoryOf(tookMs));
    // On a shared CPU, what starts later slows a request too.
    entry.calm &&= inFlight <= 2 * this.#detector.usualConcurrency;
    if (entry.probe) route.relearn(tookMs);
    else if (entry.calm) route.learn(tookMs, cost);
    // A probe's samples say nothing of the limit at other times.
    if (!known || (entry.probe && this.#probe.limit < Math.round(this.#limit))) return;
    const { calmMs = 0 } = route;
    if (route.measured) {
      this.#slowdown = Math.max(1, this.#slowdown * (tookMs / (calmMs || 1) / this.#slowdown) ** SLOWDOWN_GAIN);
    }
    route.noteExcess(tookMs - calmMs - targetOf(calmMs));
    const window = this.#window as SampleWindow;
    window.add(route, this.overloaded || route.persistentlySlow ? tookMs : route.confirmedMs, entry.concurrency);
    if (window.count < MIN_WINDOW_SAMPLES) return;
    // A change shows only after a service time, but the start of a spike cannot wait for that.
    const lasted = nowMs - window.fromMs >= Math.max(MIN_WINDOW_MS, this.#serviceMs, window.weightedCalmMs);
    if (lasted || (!this.overloaded && window.gradient < 1)) this.#update(window, nowMs);
  }

  /**
   * Call it while requests wait for a slot, the oldest of them for `sojournMs`. It is slow start for when too few end to
   * show what fits. `isStuck` says whether most slots have been held since before a given time.
   */
  noteLimited(sojournMs: number, isStuck: (sinceMs: number) => boolean, nowMs: number): void {
    if (this.#window && sojournMs > MIN_WINDOW_MS) this.#window.limited = true;
    if (this.overloaded && nowMs < this.#heldDownUntilMs) return;
    // Any sign that more might queue makes it slower.
    const stallMs = Math.max(
      this.#slowdown > SUSPECT_SLOWDOWN ? SUSPECT_STALL_MS : MIN_STALL_MS,
      this.#detector.isSurge ? SURGE_STALL * this.#serviceMs : 0,
    );
    if (Math.min(sojournMs, nowMs - this.#stalledSinceMs) < stallMs || this.isSaturated(nowMs)) return;
    if (sojournMs < SUSPECT_STALL_MS && !isStuck(nowMs - MIN_STALL_MS / 2)) return;
    this.#stalledSinceMs = nowMs;
    this.#limit = Math.min(MAX_LIMIT, 2 * Math.max(MIN_CALM_LIMIT, this.#limit));
  }

  /**
   * For a request that the service never answered. Many at once halve the limit once. If later requests have been
   * answered, the service is not full, and the limit loses only slots that are not in use.
   */
  backOff({ concurrency, startedAtMs }: Entry, inFlight: number, nowMs: number): void {
    const overtaken = startedAtMs < this.#answeredStartMs;
    this.#limit = Math.min(this.#limit, Math.max(1, concurrency / 2, overtaken ? inFlight : 0));
    if (overtaken) return;
    this.#timedOutStartMs = Math.max(this.#timedOutStartMs, startedAtMs);
    this.#silentUntilMs = nowMs + saturationMemoryOf(nowMs - startedAtMs);
  }

  #update(window: SampleWindow, nowMs: number): void {
    const { gradient, concurrency, calmMs, tookMs } = window;
    const weightedMs = Math.min(window.weightedMs, 2 * window.weightedCalmMs + MIN_WINDOW_MS);
    const spanMs = Math.min(Math.max(nowMs - window.fromMs, 0.001), UNUSED_MEMORY_MS);
    const constrained = this.overloaded || this.isSaturated(nowMs);
    this.#window = new SampleWindow(nowMs);
    this.#serviceMs = weightedMs + Math.max(0, this.#serviceMs - weightedMs) * Math.exp(-spanMs / RECENT_MEMORY_MS);
    this.#probe.plan(window, this.#serviceMs);
    if (gradient >= 1) {
      this.#detector.relieved();
      // Quick answers on other routes do not show that the slow one has recovered.
      const unheard = this.#slowRoutes.length > 0 && !this.#slowRoutes.some((route) => window.routes.has(route));
      if (unheard && this.isSaturated(nowMs)) return;
      // The first to end are the quickest, so growth is also held to what the rate of ends can account for.
      const sustained = (SUSTAINED_MARGIN * window.count * (calmMs + targetOf(calmMs))) / spanMs;
      this.#grow(Math.min(Math.min(2, gradient) * concurrency, sustained), concurrency, spanMs, constrained);
      if (!constrained && !window.limited) this.#detector.learn(window, spanMs, nowMs);
      return;
    }
    this.#stalledSinceMs = nowMs;
    const diagnosis = constrained ? this.#detector.review(window) : this.#detector.diagnose(window, nowMs);
    if (diagnosis === 'queuing') {
      this.#slowRoutes = [...window.routes.keys()].filter((route) => route.persistentlySlow);
      // At most half goes at a time, so a false alarm takes only the limit's spare half.
      this.#shrink(Math.max(this.#limit / 2, gradient * concurrency), tookMs, nowMs);
      return;
    }
    if (diagnosis !== 'early') this.#grow(2 * concurrency, concurrency, spanMs, false);
    if (diagnosis === 'slower') for (const route of window.routes.keys()) route.rebase();
  }

  #grow(fits: number, concurrency: number, spanMs: number, cautious: boolean): void {
    const unused = this.#limit - 2 * concurrency;
    if (unused > 0) this.#limit -= (unused * spanMs) / UNUSED_MEMORY_MS;
    else if (cautious) this.#limit += Math.max(ADDITIVE_STEP, (fits - this.#limit) / 2);
    else this.#limit = Math.max(this.#limit, fits);
    this.#limit = Math.min(this.#limit, MAX_LIMIT);
  }

  #shrink(fits: number, tookMs: number, nowMs: number): void {
    this.#limit = Math.max(1, Math.min(this.#limit, fits));
    this.#saturatedUntilMs = nowMs + saturationMemoryOf(tookMs);
  }
}
