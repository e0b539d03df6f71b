// The configuration after validation, with every default filled in and every path absolute.
import type { Policy } from './rule.ts';
import type { TlsSetting } from './tls.ts';

export interface RedisAccess {
  username?: string;
  password?: string;
  tls?: TlsSetting;
}

/** Addresses in `sentinels` and `cluster` are `host:port`. */
export type RedisSetting = RedisAccess &
  (
    | { url: string }
    | { socket: string }
    | { sentinels: string[]; name: string; sentinelUsername?: string; sentinelPassword?: string }
    | { cluster: string[] }
  );

export const BUILT_IN_SIGNALS = ['cpu', 'memory', 'pressure', 'throttling', 'eventLoop', 'load1'] as const;

export const METRIC_TYPES = ['gauge', 'counter', 'histogram', 'summary'] as const;
export type MetricType = (typeof METRIC_TYPES)[number];

export const SIGNAL_KINDS = ['share', 'level'] as const;

export type SignalSetting = {
  everyMs: number;
  timeoutMs: number;
  token?: string;
  kind?: (typeof SIGNAL_KINDS)[number];
} & (
  | { scrape: string; metric: string; labels: Record<string, string>; quantile?: number; type?: MetricType }
  | { prometheus: string; query: string }
);

export const REPORT_FORMATS = ['text', 'json', 'csv', 'html'] as const;
export type ReportFormat = (typeof REPORT_FORMATS)[number];

export interface ProxySettings {
  listen: Settings['listen'];
  /** `url` is an origin: it has no path. */
  upstream: { url: string } | { socket: string };
  /** How long the upstream may take to send its response headers. */
  timeoutMs: number;
}

export const HEADER_STYLES = ['ietf', 'legacy', 'both', 'none'] as const;
/** `ietf` is `RateLimit` and `RateLimit-Policy`; `legacy` is `X-RateLimit-*`. */
export type HeaderStyle = (typeof HEADER_STYLES)[number];

export interface EnvoySettings {
  listen: Settings['listen'];
  /** Paths of PEM files. With `ca`, callers need a certificate. */
  tls?: { cert: string; key: string; ca?: string };
  responseHeaders: HeaderStyle;
}

export interface Settings {
  /** The file that these came from. */
  file: string;
  redis: RedisSetting;
  /** True when the file names no Redis: `redis` is then the socket of a server that the daemon starts. */
  privateRedis: boolean;
  /** A `mysql://` URL. Absent: a SQLite file under `dataDir`. */
  database?: string;
  /** How long Redis may be silent before the daemon decides without it. Absent: the library's default. */
  redisTimeoutMs?: number;
  namespace: string;
  node: string;
  listen: { host: string; port: number } | { socket: string };
  token?: string;
  dataDir: string;
  persist: { everyMs: number; keepMs: number };
  report?: { cron: string; dir: string; format: ReportFormat; sinceMs: number };
  /** The control group that the built-in signals measure. Absent: the daemon's own. */
  cgroup?: string;
  signals: Record<string, SignalSetting>;
  proxy?: ProxySettings;
  envoy?: EnvoySettings;
  /** Reload when the file changes. */
  watch?: true;
  queues: { stream?: { maxLength: number }; rabbitmq?: { url: string; queue: string; prefetch: number } };
  policy: Policy;
  /** The file has no `rules` key, so it says nothing about which rules should be in force. */
  omitsRules?: true;
}

export const DEFAULT_NAMESPACE = 'headgate';

/** How often agents sample and the controller sets limits. */
export const CONTROL_PERIOD_MS = 500;
