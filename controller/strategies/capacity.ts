// The default strategy: each targeted signal proposes a rate, and the lowest is the limit.
import type { Verdict } from '../../store/control.ts';
import { fieldOf, recall } from './memory.ts';
import type { Tick } from './strategy.ts';
import { noTraffic, recordTraffic, type Traffic } from './traffic.ts';
import { type Watch, watchSignal } from './watch.ts';
import { figure } from './wording.ts';

/** After a longer break, the remembered traffic says nothing about the readings that come next. */
const LONGEST_BREAK_MS = 30_000;

function trafficOf({ memory, nowMs, elapsedMs, served }: Tick): Traffic {
  const fresh = noTraffic(nowMs - elapsedMs);
  const recalled = recall(memory, 'traffic', fresh);
  const breakMs = nowMs - recalled.untilMs;
  const traffic = breakMs >= 0 && breakMs <= LONGEST_BREAK_MS ? recalled : fresh;
  return elapsedMs > 0 ? recordTraffic(traffic, nowMs, (served * 1000) / elapsedMs) : traffic;
}

function reasonOf({ signal, value, target, proposal, gap }: Watch): string {
  if (gap !== undefined || value === undefined) return `not rising while ${gap}`;
  const level = `${signal} is ${figure(value)} (target ${figure(target)})`;
  switch (proposal.state) {
    case 'measured':
      return `${level} and meets its target at about ${figure(proposal.capacity?.perSecond ?? proposal.ceiling)}/s`;
    case 'doubting':
      return `${level} with no more traffic than before: waiting to see if it lasts`;
    case 'draining':
      return value > target ? `${level}: cutting until it comes down` : `${level}: holding back while a backlog drains`;
    case 'probing':
      return `${level}: raising the limit to find what fits`;
    case 'futile':
      return `${level}, but cutting traffic did not lower it: the cause is elsewhere, so cutting has stopped`;
    default:
      return `${level}; traffic has not yet shown where it meets its target, so the limit keeps to what it has shown`;
  }
}

export function steerByCapacity(tick: Tick, targets: Record<string, number>, lastLimit: number): Verdict {
  const traffic = trafficOf(tick);
  const remembered = fieldOf(tick.memory, 'signals');
  const watches = Object.entries(targets).map(([name, target]) => watchSignal(tick, traffic, name, target, remembered));
  const memory = { traffic, signals: Object.fromEntries(watches.map((watch) => [watch.signal, watch.memory])) };
  const inputs = watches.map(({ signal, value, target, rate }) => ({ signal, value, target, ceiling: rate }));

  const rateOf = (watch: Watch) => watch.rate ?? Infinity;
  const tightest = watches.toSorted((a, b) => rateOf(a) - rateOf(b))[0];
  if (tightest?.rate === undefined) {
    const reason = `holding: no node reports ${Object.keys(targets).join(' or ')}`;
    return { limit: lastLimit, reason, inputs, memory };
  }
  const limit = (tightest.rate * tick.rule.windowMs) / 1000;
  // Nodes that all went away took no load with them: that is missing data, not a signal that stopped applying.
  const blind = watches.every((watch) => watch.value === undefined);
  const [capacity] = watches
    .flatMap((watch) => (watch.rate === undefined ? [] : (watch.proposal.capacity ?? [])))
    .sort((a, b) => a.perSecond - b.perSecond);
  return {
    limit: blind ? Math.min(limit, lastLimit) : limit,
    reason: reasonOf(tightest),
    binding: tightest.signal,
    capacity,
    inputs,
    memory,
  };
}
