import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../../config/errors.ts';
import { plain, table } from '../../config/terminal-text.ts';
import { clockTime } from '../../reports/pages/browser/clock.js';
import { percent } from '../../reports/pages/browser/figures.js';
import { clientText, sentenceOf } from '../../reports/pages/browser/incident.js';
import type { Store } from '../../store/client/store.ts';
import { readLeader } from '../../store/control/election.ts';
import { type Counts, heaviest, type KeyRow, mostRefused, type RouteRow } from '../../store/traffic/tally.ts';
import { type Period, readTraffic } from '../../store/traffic/traffic.ts';
import { parseAmount } from '../arguments.ts';
import { refusalTable } from '../tables.ts';
import { figure, print, printJson } from '../text.ts';
import { trafficView } from '../traffic-view.ts';
import { policyInForce, withPolicy } from '../with-store.ts';

const REFRESH_MS = 1000;
const PRINTED_ROWS = 10;
/** A screen has this many tables, and this many lines that are not their rows. */
const TABLES = 5;
const OTHER_LINES = 19;
const NO_LEADER = 'warning: No controller leads, so nothing new is counted here. Start one with `headgate run`.';
const HOME_AND_CLEAR = '\x1b[H\x1b[J';

interface TopOptions {
  json?: boolean;
  hour?: boolean;
  once?: boolean;
  rows?: string;
}

const countCells = ({ requests, refused }: Counts): string[] => [
  figure(requests),
  refused > 0 ? `${figure(refused)} (${percent(refused / requests)})` : '0',
];

async function screenOf(store: Store, period: Period, most: number): Promise<string[]> {
  const [traffic, { rules }, leader] = await Promise.all([readTraffic(store), policyInForce(store), readLeader(store)]);
  const { atMs, incidents, refusals } = traffic;
  const { fromMs, keys, routes } = traffic[period];
  const shadows = new Set<string | null>(rules.filter(({ shadow }) => shadow).map(({ name }) => name));
  const keyCells = (row: KeyRow): string[] => [
    ...(shadows.has(row.rule) ? [figure(row.requests), `would be ${figure(row.refused)}`] : countCells(row)),
    shadows.has(row.rule) ? `${row.rule} (shadow)` : (row.rule ?? '(deny)'),
    clientText(row.client),
  ];
  const routeCells = (row: RouteRow): string[] => [...countCells(row), row.route];
  const section = (title: string, head: string[], rows: string[][]): string[] =>
    rows.length === 0 ? [] : ['', title, ...table([['REQUESTS', 'REFUSED', ...head], ...rows.slice(0, most)])];
  const ongoing = incidents.filter(({ ended }) => !ended);
  const shown = ongoing.length > 0 ? ongoing : incidents.filter(({ lastMs }) => lastMs >= fromMs).slice(0, 1);
  const recent = refusals.filter((refusal) => refusal.atMs >= fromMs).slice(0, most);
  return [
    `Namespace ${store.namespace}, the last ${period}, at ${clockTime(atMs, atMs, true)}. Large counts are estimates.`,
    ...(leader ? [] : [NO_LEADER]),
    ...shown.map((incident) => sentenceOf(incident, (ms) => clockTime(ms, atMs))),
    ...(keys.length + routes.length === 0 ? ['', `No keys or routes were seen in the last ${period}.`] : []),
    ...section('Heaviest keys', ['RULE', 'KEY'], heaviest(keys).map(keyCells)),
    ...section(
      'Most refused keys',
      ['RULE', 'KEY'],
      mostRefused(keys)
        .sort((a, b) => +shadows.has(a.rule) - +shadows.has(b.rule))
        .map(keyCells),
    ),
    ...section('Heaviest routes', ['ROUTE'], heaviest(routes).map(routeCells)),
    ...section('Most refused routes', ['ROUTE'], mostRefused(routes).map(routeCells)),
    ...(recent.length > 0 ? ['', ...refusalTable(recent, atMs)] : []),
  ];
}

export async function top(file: string, options: TopOptions): Promise<void> {
  const rows = options.rows === undefined ? undefined : parseAmount('number of rows', options.rows);
  const period = options.hour ? 'hour' : 'minute';
  const { stdout } = process;
  await withPolicy(file, async (_, store) => {
    if (options.json) {
      if (!(await readLeader(store))) console.error(NO_LEADER);
      return printJson(await trafficView(store));
    }
    if (options.once || !stdout.isTTY) return print(...(await screenOf(store, period, rows ?? PRINTED_ROWS)));
    for (;;) {
      const fitting = Math.max(1, Math.floor(((stdout.rows || 50) - OTHER_LINES) / TABLES));
      const lines = await screenOf(store, period, rows ?? fitting).catch((error) => [`Not live: ${messageOf(error)}`]);
      // The opening sentences may wrap. A table's row is cut.
      const isRow = (i: number): boolean => lines.slice(0, i).includes('');
      const fitted = lines.map((line, i) => plain(line).slice(0, (isRow(i) && stdout.columns) || undefined));
      stdout.write(`${HOME_AND_CLEAR}${fitted.join('\n')}\n`);
      await sleep(REFRESH_MS);
    }
  });
}
