import { minute } from '../reports/capacity/times.ts';
import { sentenceOf } from '../reports/pages/browser/incident.js';
import type { Store } from '../store/client/store.ts';
import { readTraffic } from '../store/traffic/traffic.ts';

/** What `top --json` prints and `/v1/top` answers. */
export async function trafficView(store: Store): Promise<object> {
  const traffic = await readTraffic(store);
  const clock = (atMs: number): string => `${minute(atMs)} UTC`;
  const incidents = traffic.incidents.map((incident) => ({ sentence: sentenceOf(incident, clock), ...incident }));
  return { ...traffic, incidents };
}
