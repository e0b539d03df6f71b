import { hostname, userInfo } from 'node:os';
import { HeadgateError } from '../../config/errors.ts';
import { redactPolicy } from '../../config/redact-policy.ts';
import type { Policy } from '../../config/rule.ts';
import { someOf, table } from '../../config/terminal-text.ts';
import { upgradeWarning } from '../../store/client/formats.ts';
import type { Store } from '../../store/client/store.ts';
import { syncLimits } from '../../store/counters/limits.ts';
import { readPolicy } from '../../store/rules/policy.ts';
import type { Cause, RuleVersion } from '../../store/rules/version-list.ts';
import { changeRules, readVersions } from '../../store/rules/versions.ts';
import { usageError } from '../arguments.ts';
import { loadConfig } from '../load-config.ts';
import { differences } from '../rules-diff.ts';
import { print, printJson } from '../text.ts';
import { loadRedisConfig, noRulesIn, withStore } from '../with-store.ts';

type Options = { json?: boolean };

const CAUSES: Record<Cause, string> = {
  start: 'start',
  'agent-start': 'start',
  'all-restarted': 'start',
  reload: 'reload',
  rollback: 'rollback',
  legacy: 'release 0.1',
};

async function versionsIn(store: Store): Promise<RuleVersion[]> {
  const versions = await readVersions(store);
  if (versions.length > 0) return versions;
  const upgrade = upgradeWarning(store);
  throw new HeadgateError(upgrade ? 'HEADGATE_UPGRADE' : 'HEADGATE_NO_RULES', upgrade ?? noRulesIn(store.namespace));
}

/** By its number as the user wrote it, or else by its position from the end. */
function pick(versions: RuleVersion[], text: string | undefined, position: -1 | -2): RuleVersion & { policy: Policy } {
  const found =
    text === undefined ? versions.at(position) : versions.find(({ number }) => `${number}` === text.replace(/^v/i, ''));
  if (found?.policy) return { ...found, policy: found.policy };
  if (text === undefined)
    throw usageError(`Version ${versions.at(-1)?.number} is in force, and there is no earlier one.`);
  const kept = versions.filter(({ policy }) => policy);
  throw usageError(
    `No version "${text}" of the rules is kept. Use one from ${kept[0]?.number} to ${kept.at(-1)?.number}.`,
  );
}

function diffLines(from: Policy, to: Policy): string[] {
  const found = differences(from, to);
  if (found.length === 0) return ['No difference.'];
  return found.flatMap(({ mark, name, lines }) => [`${mark} ${name}`, ...lines.map((line) => `    ${line}`)]);
}

function operatorName(): string {
  try {
    return process.env.SUDO_USER ?? userInfo().username;
  } catch {
    // A container may run under a user id that has no name.
    return `uid ${process.getuid?.()}`;
  }
}

function summaryOf(from: Policy | undefined, to: Policy | undefined): string {
  const names = from && to ? differences(from, to).map(({ mark, name }) => mark + name) : [];
  return someOf(names, ' ');
}

export async function list(file: string, options: Options): Promise<void> {
  const versions = await withStore(loadRedisConfig(file), versionsIn);
  const rows = versions.map(({ number, by, atMs, cause, policy }, i) => ({
    number,
    inForce: i === versions.length - 1,
    at: new Date(atMs).toISOString(),
    by,
    cause: CAUSES[cause],
    changes: summaryOf(versions[i - 1]?.policy, policy),
    ...policy,
  }));
  if (options.json) return printJson(rows.reverse());
  const cells = rows.reverse().map(({ number, inForce, at, by, cause, rules, changes }) => {
    const version = inForce ? `${number} (in force)` : `${number}`;
    return [version, at.replace(/\.\d+/, ''), by, cause, `${rules?.length ?? '-'}`, changes];
  });
  print(...table([['VERSION', 'PUBLISHED', 'BY', 'ON', 'RULES', 'CHANGES'], ...cells]));
}

export async function diff(
  file: string,
  first: string | undefined,
  second: string | undefined,
  options: Options,
): Promise<void> {
  const versions = await withStore(loadRedisConfig(file), versionsIn);
  function side(text: string | undefined, position: -1 | -2): [label: string, Policy] {
    if (text !== 'file') {
      const { number, policy } = pick(versions, text, position);
      return [`version ${number}`, policy];
    }
    const { policy, omitsRules } = loadConfig(file);
    if (omitsRules) throw usageError(`${file} has no "rules", so it would leave the rules in force as they are.`);
    return [file, redactPolicy(policy)];
  }
  // Alone, the file is what a reload would put in force.
  const [from, to] = first === 'file' && second === undefined ? [undefined, first] : [first, second];
  const [[fromLabel, before], [toLabel, after]] = [side(from, to === undefined ? -2 : -1), side(to, -1)];
  if (options.json) return printJson(differences(before, after));
  print(`From ${fromLabel} to ${toLabel}:`, ...diffLines(before, after));
}

export async function rollback(file: string, text: string | undefined, options: Options): Promise<void> {
  const by = `${operatorName()}@${hostname()}`;
  await withStore(loadRedisConfig(file), async (store) => {
    const versions = await versionsIn(store);
    const [inForce, target] = [pick(versions, undefined, -1), pick(versions, text, -2)];
    const stored = await changeRules(store, { publish: () => ({ policy: target.policy, by, cause: 'rollback' }) });
    const published = await readPolicy(store);
    if (published) await syncLimits(store, published);
    if (options.json) return printJson(differences(inForce.policy, target.policy));
    if (target.digest === inForce.digest) return print(`The rules of version ${target.number} are in force already.`);
    print(
      `Version ${stored.versions.at(-1)?.number} is in force, with the rules of version ${target.number}:`,
      ...diffLines(inForce.policy, target.policy),
      '',
      'The daemons’ files are unchanged, so correct them too: a restart keeps this rollback, but a reload ends it.',
    );
  });
}
