import { DEADLINE_MS, scoreOf } from '../../dist/cli/demo/load.js';
import { COLOURS, chart } from '../chart.mjs';

const LABELS = { light: 'light load', spike: 'spike', 'cost x3': 'request cost triples', recovery: 'cost recovers' };

/** One run of the four phases, second by second. */
export function pictureOf(seconds) {
  const line = (name, colour, read, dashed) => {
    const points = seconds.map((second, index) => [index + 0.5, read({ ...second, ...scoreOf(second.calls) }) ?? 0]);
    return { name, colour: COLOURS[colour], dashed, points };
  };
  const marks = seconds.flatMap(({ phase }, index) => {
    return phase === seconds[index - 1]?.phase ? [] : [[index, `${index} s: ${LABELS[phase.name]}`]];
  });
  const axis = { seconds: seconds.length, marks };
  const layout = { columns: 1, panelWidth: 820, panelHeight: 170 };
  const description =
    'Headgate holds two real worker processes near 80% CPU through a spike and a tripled request cost';
  const rates = [
    line('offered (900 from the spike on)', 'grey', ({ offered }) => offered),
    line('answered in time', 'green', ({ onTime }) => onTime),
    line('limit, found by Headgate', 'blue', ({ rule }) => rule?.limit),
  ];
  const cpu = [line('target', 'grey', () => 80, true), line('measured', 'orange', ({ cpu }) => 100 * cpu)];
  const latency = [line('deadline', 'grey', () => DEADLINE_MS, true), line('p99', 'red', ({ p99Ms }) => p99Ms)];
  return chart({ description, ...layout }, [
    { title: 'Requests a second', most: 300, series: rates, ...axis },
    { title: 'CPU', most: 100, unit: '%', series: cpu, ...axis },
    { title: 'Latency of allowed requests, in ms', most: 400, series: latency, ...axis },
  ]);
}
