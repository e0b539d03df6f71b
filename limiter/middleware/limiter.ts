import type { Policy, Rule } from '../../config/rule.ts';
import type { Attributes, Decision } from '../decision.ts';

export interface Limiter {
  check(attributes: Attributes, options?: { cost?: number; id?: string }): Promise<Decision>;
  readonly policy: Policy | undefined;
  readonly attributeNames: ReadonlySet<string>;
  readonly healthy: boolean;
  rule(name: string): Rule | undefined;
  warn(code: `HEADGATE_${string}`, message: string): void;
}
