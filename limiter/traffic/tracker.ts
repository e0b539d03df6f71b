// Turns this process's samples of requests and refusals into a report for the leader, at each heartbeat.
import type { Policy } from '../../config/rule.ts';
import { isSecret } from '../../config/secrets.ts';
import { OTHER_ROUTES } from '../../store/routes/reports.ts';
import type { Sample } from '../../store/traffic/reports.ts';
import type { Claim } from '../claim.ts';
import type { Attributes, RefusalReason } from '../decision.ts';
import type { LimitedRequest } from '../request.ts';
import { RouteTable } from '../routes/route-table.ts';
import type { RuleState } from '../rule-state.ts';
import { clientsOf, eachClientOf } from './clients.ts';
import { MAX_SAMPLE_SIZE, type Sampled, Sampler } from './sampler.ts';

/** Samples in each period, from the whole fleet and from one process. */
const FLEET_BUDGET = 2048;
const PROCESS_BUDGET = 512;
const MIN_SAMPLE_SIZE = 4;
const MAX_HEAVY_KEYS_A_RULE = 32;
/** They say where a request goes, not who sent it. */
const ROUTE_ATTRIBUTES = ['method', 'path'];

export type HeavyKey = [rule: string, key: string, count: number];

const textOf = (value: Attributes[string]): string | undefined => (typeof value === 'string' ? value : undefined);

/** For history. A key that was sampled once in a busy period is chance, and is left out. */
function heavyKeysOf(rule: string, sampled: Sampled[]): HeavyKey[] {
  const counts = new Map<string, number>();
  let chance = 0;
  for (const { key, weight } of sampled) {
    counts.set(key, (counts.get(key) ?? 0) + weight);
    if (weight > 3) chance = Math.max(chance, weight);
  }
  const heavy = [...counts].filter(([, count]) => count > chance).sort((a, b) => b[1] - a[1]);
  return heavy.slice(0, MAX_HEAVY_KEYS_A_RULE).map(([key, count]) => [rule, key, Math.round(count)]);
}

function merged(samples: Sample[]): Sample[] {
  const byLabel = new Map<string, Sample>();
  for (const sample of samples) {
    const label = JSON.stringify([sample.rule, sample.route, sample.reason, sample.clients]);
    const known = byLabel.get(label);
    if (known) known.count += sample.count;
    else byLabel.set(label, sample);
  }
  return [...byLabel.values()].map((sample) => ({ ...sample, count: Math.round(sample.count * 10) / 10 }));
}

/** Each rule samples its requests and its refusals apart, so that a flood under one hides no lockout under another. */
export class TrafficTracker {
  /** The denials that are not yet reported. */
  denied = 0;
  /** Every request once, however many rules it matches. */
  readonly #requests = new Sampler();
  /** The refusals that no rule made. */
  readonly #refusals = new Sampler();
  /** Names the routes of requests that no adaptive rule matches. */
  readonly #routes = new RouteTable();
  readonly #secrets = new Set<string>();

  /** `again` is for a request that an earlier middleware has already shown, with other claims. */
  see(request: LimitedRequest, again = false): void {
    if (!again) this.#requests.see(request, '');
    for (let i = 0; i < request.claims.length; i++) {
      const claim = request.claims[i] as Claim;
      claim.request = request;
      claim.state.requestSample.see(request, claim.key);
    }
  }

  /** For a refusal that no rule made. */
  seeRefusal(request: LimitedRequest, reason: RefusalReason): void {
    if (reason === 'denied') this.denied++;
    this.#refusals.see(request, '', reason);
  }

  /** For attributes that this process knows to be secret, though the published rules do not say so. */
  keepSecret(names: string[]): void {
    for (const name of names) this.#secrets.add(name);
  }

  closePeriod(
    states: RuleState[],
    { identity: published, deny = [] }: Pick<Policy, 'identity' | 'deny'>,
    processes: number,
    spanMs: number,
  ): { samples: Sample[]; heavyKeys: HeavyKey[] } {
    const identity = { ...published, secretAttributes: [...(published.secretAttributes ?? []), ...this.#secrets] };
    const samplers = states.flatMap(({ requestSample, refusedSample }) => [requestSample, refusedSample]);
    const active = 1 + samplers.filter(({ isEmpty }) => !isEmpty).length;
    const share = Math.floor(Math.min(PROCESS_BUDGET, FLEET_BUDGET / Math.max(1, processes)) / active);
    const size = Math.min(MAX_SAMPLE_SIZE, Math.max(MIN_SAMPLE_SIZE, share));
    const routeOf = (sampled: Sampled) => (isSecret('path', identity) ? undefined : this.#routeOf(sampled));

    const samples: Sample[] = this.#requests.take(size).flatMap((sampled) => {
      const route = routeOf(sampled);
      return route === undefined ? [] : { route, clients: [], count: sampled.weight };
    });
    const denied = deny.flatMap(Object.keys).filter((name) => !ROUTE_ATTRIBUTES.includes(name));
    for (const sampled of this.#refusals.take(size)) {
      const clients = eachClientOf(denied, sampled.attributes, identity);
      samples.push({ route: routeOf(sampled), clients, reason: sampled.reason, count: sampled.weight });
    }
    const heavyKeys: HeavyKey[] = [];
    for (const { rule, requestSample, refusedSample } of states) {
      const requests = requestSample.take(size);
      if (rule.per.length > 0) heavyKeys.push(...heavyKeysOf(rule.name, requests));
      for (const sampled of [...requests, ...refusedSample.take(size)]) {
        const { attributes, claims, weight: count } = sampled;
        // A ban is known only after the counters have answered.
        const isBanned = claims.some(({ state, reading }) => state.rule === rule && reading.bannedForMs > 0);
        const reason = sampled.reason && isBanned ? 'banned' : sampled.reason;
        const route = reason || rule.per.length === 0 ? routeOf(sampled) : undefined;
        samples.push({ rule: rule.name, route, clients: clientsOf(rule, attributes, identity), reason, count });
      }
    }
    this.#routes.closePeriod(spanMs, false);
    return { samples: merged(samples), heavyKeys };
  }

  #routeOf({ attributes, pattern, admission }: Sampled): string | undefined {
    const routes = admission?.routes ?? this.#routes;
    const { name } = routes.classify(textOf(attributes.method), textOf(attributes.path) ?? '', pattern);
    return name === OTHER_ROUTES ? undefined : name;
  }
}
