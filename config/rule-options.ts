import type { Algorithm, Rule } from './rule.ts';

type MatchOptions = Record<string, string | number | (string | number)[]>;

/** A rule as it is written in the configuration file, for use in code. Durations are text such as `1m`. */
export interface RuleOptions {
  name: string;
  match?: MatchOptions;
  per?: string | string[];
  algorithm?: Algorithm;
  limit: number;
  window: string;
  burst?: number;
  shadow?: boolean;
  lease?: string;
  shards?: number;
  onOutage?: Rule['onOutage'];
  overrides?: Record<string, number>;
  priorities?: { name: string; match?: MatchOptions }[];
  fair?: string;
  adaptive?: Record<string, unknown>;
}
