// Reads one metric from a page in Prometheus's text format or OpenMetrics. Other metrics' lines are not parsed, so a
// large page is cheap and a fault elsewhere on it does no harm.

export interface Series {
  name: string;
  labels: Map<string, string>;
  value: number;
}

export interface Family {
  /** From the `# TYPE` line, if there is one. */
  type?: string;
  series: Series[];
}

const MAX_SERIES = 50_000;
const MAX_LINE_CHARACTERS = 65_536;
const SUFFIXES = ['', '_total', '_bucket'];

const NAME = /^[\w:.]+/;
const LABEL = /[ \t]*([A-Za-z_][\w.]*)[ \t]*=[ \t]*"([^"\\]*(?:\\[\s\S][^"\\]*)*)"[ \t]*(?:,|(?=\}))/y;
const LABELS_START = /[ \t]*\{/y;
const LABELS_END = /[ \t]*\}/y;
// A timestamp and an exemplar may follow the value.
const VALUE = /[ \t]*(\S+)(?:[ \t]+[-+\d.eE]+)?(?:[ \t]+#.*)?\s*$/sy;

/** A number as Go writes it; undefined for anything else. */
export function parseValue(text: string): number | undefined {
  if (/^[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?$/i.test(text)) return Number(text);
  if (/^[-+]?inf(inity)?$/i.test(text)) return text.startsWith('-') ? -Infinity : Infinity;
  return /^nan$/i.test(text) ? Number.NaN : undefined;
}

/** Passes over NaN, the value of an idle series, which must not hide a busy one. */
export function highest(values: number[]): number | undefined {
  const numbers = values.filter((value) => !Number.isNaN(value));
  return numbers.length === 0 ? undefined : numbers.reduce((a, b) => Math.max(a, b));
}

function parseSeries(line: string, name: string): Series | undefined {
  let at = name.length;
  const take = (pattern: RegExp): RegExpExecArray | null => {
    pattern.lastIndex = at;
    const match = pattern.exec(line);
    if (match) at = pattern.lastIndex;
    return match;
  };
  const labels = new Map<string, string>();
  if (take(LABELS_START)) {
    while (!take(LABELS_END)) {
      const [, label, escaped] = take(LABEL) ?? [];
      if (label === undefined || escaped === undefined) return undefined;
      labels.set(
        label,
        escaped.replace(/\\([\\"n])/g, (_, character) => (character === 'n' ? '\n' : character)),
      );
    }
  } else if (!/[ \t]/.test(line.charAt(at))) {
    return undefined;
  }
  const value = parseValue(take(VALUE)?.[1] ?? '');
  return value === undefined ? undefined : { name, labels, value };
}

function* linesWith(page: string, text: string): Generator<string> {
  for (let found = page.indexOf(text); found >= 0; ) {
    const end = page.indexOf('\n', found);
    yield page.slice(page.lastIndexOf('\n', found) + 1, end < 0 ? undefined : end).trimStart();
    found = end < 0 ? -1 : page.indexOf(text, end);
  }
}

/** The series named `metric`, `metric_total` or `metric_bucket`. Throws when one of their lines is malformed. */
export function parseFamily(page: string, metric: string): Family {
  const family: Family = { series: [] };
  for (const line of linesWith(page, metric)) {
    const [, typed, type] = /^#[ \t]*TYPE[ \t]+(\S+)[ \t]+(\w+)/.exec(line) ?? [];
    if (typed === metric) family.type = type?.toLowerCase();
    const name = NAME.exec(line)?.[0];
    if (!name?.startsWith(metric) || !SUFFIXES.includes(name.slice(metric.length))) continue;
    const series = line.length > MAX_LINE_CHARACTERS ? undefined : parseSeries(line, name);
    if (!series) throw new Error(`a line of ${name} is not in Prometheus's text format`);
    if (family.series.push(series) > MAX_SERIES) throw new Error(`${metric} has more than ${MAX_SERIES} series`);
  }
  return family;
}
