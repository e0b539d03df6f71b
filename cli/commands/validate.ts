import type { Rule } from '../../config/rule.ts';
import { table } from '../../config/terminal-text.ts';
import { loadConfig } from '../load-config.ts';
import { print, rate } from '../text.ts';

function rowOf({ name, limit, windowMs, per, algorithm, adaptive, shadow }: Rule): string[] {
  const notes = [adaptive && `adaptive (${adaptive.strategy})`, shadow && 'shadow'].filter(Boolean).join(', ');
  return [`  ${name}`, rate(limit, windowMs), per.length > 0 ? `per ${per.join(', ')}` : 'in all', algorithm, notes];
}

export function validate(file: string): void {
  const { rules } = loadConfig(file).policy;
  print(`${file} is valid, with ${rules.length} ${rules.length === 1 ? 'rule' : 'rules'}.`, ...table(rules.map(rowOf)));
}
