// Publishes decisions on a diagnostics channel. Messages hold no attributes and no keys, since those may be secret.
import { channel } from 'node:diagnostics_channel';
import { performance } from '../store/client/timers.ts';
import type { Decision } from './decision.ts';
import { BegunRequest, type LimitedRequest } from './request.ts';

/** What subscribers of `headgate:decision` get, in the async context of the call that asked. */
export interface DecisionMessage {
  readonly decision: Decision;
  readonly namespace: string;
  /** The part of `durationMs` spent in the admission queue: 0 if the request did not stand there; for `wait`, all. */
  readonly queuedMs: number;
  /** From the call to its decision. */
  readonly durationMs: number;
}

const decisions = channel('headgate:decision');

/** With no subscriber, it returns `deciding` itself. With no `request`, all of the time counts as queued. */
export function traced(deciding: Promise<Decision>, namespace: string, request?: LimitedRequest): Promise<Decision> {
  return decisions.hasSubscribers ? publish(deciding, namespace, request) : deciding;
}

function publish(deciding: Promise<Decision>, namespace: string, request?: LimitedRequest): Promise<Decision> {
  const startedAtMs = performance.now();
  return deciding.then((decision) => {
    const durationMs = performance.now() - startedAtMs;
    const queuedMs =
      request instanceof BegunRequest ? Math.min(request.queuedMs, durationMs) : request ? 0 : durationMs;
    decisions.publish({ decision, namespace, queuedMs, durationMs } satisfies DecisionMessage);
    return decision;
  });
}
