import { burstStepsOf } from '../../config/burst.ts';
import { quote } from '../../config/config-error.ts';
import { HeadgateError } from '../../config/errors.ts';
import { PatternTable } from '../../config/patterns/pattern-table.ts';
import { DEFAULT_IDENTITY, type Identity, type Policy, type Rule, UNLIMITED } from '../../config/rule.ts';
import { digestOf, isSecret, isTrustedDigest } from '../../config/secrets.ts';
import { keyOfValue, keyOfValues } from '../../store/counters/counter-key.ts';
import { RuleCounters } from '../../store/counters/rule-counters.ts';
import { badOption } from '../call-options.ts';
import { Claim } from '../claim.ts';
import { type Cost, spendOf } from '../cost.ts';
import type { Attributes } from '../decision.ts';
import { RuleState } from '../rule-state.ts';
import { AttributeTable, type Condition, type Field, holds } from './attribute-table.ts';
import { MatchList } from './match-list.ts';
import { RuleIndex } from './rule-index.ts';

/** What a limiter holds until it knows its rules. */
export const NO_RULES: Policy = { rules: [], identity: DEFAULT_IDENTITY };

/** Stands for the claims of a request that `deny` refuses. Compare it by identity. */
export const DENIED = Object.freeze<Claim[]>([]) as Claim[];

type Reader = () => string | undefined;

const read = (reader: Reader): string | undefined => reader();

/** What stands for the field's value outside this process. */
function readerOf(field: Field, byDigest: boolean, secret: boolean): Reader {
  if (!secret) return () => field.value;
  return () =>
    field.value !== undefined && (byDigest || isTrustedDigest(field.value)) ? digestOf(field.value) : field.value;
}

/** Adds the claims of another reading of the path. A rule that both readings match takes the lower priority. */
function mergeClaims(claims: Claim[], others: Claim[]): void {
  for (const other of others) {
    const known = claims.find(({ state }) => state === other.state);
    const { depth, priority } = other.options;
    if (!known) claims.push(other);
    else if (depth < known.options.depth) Object.assign(known.edit(), { depth, priority });
  }
}

/** A rule whose conditions and attributes read from the table of the request that is being matched. */
class BoundRule {
  readonly order: number;
  readonly conditions: Condition[];
  readonly except: MatchList | undefined;
  readonly #state: RuleState;
  readonly #per: Field[];
  readonly #keyParts: Reader[];
  readonly #tenant: Reader | undefined;
  readonly #overrides: PatternTable<number> | undefined;
  readonly #limitBy: { field: Field; limits: PatternTable<number> } | undefined;
  readonly #classes: (Condition[] | undefined)[];
  readonly #depthPerClass: number;
  readonly #hasOptions: boolean;

  constructor(state: RuleState, order: number, table: AttributeTable, identity: Identity) {
    const { match, per, secrets, fair, overrides, limitBy, priorities, unit, banMs } = state.rule;
    this.order = order;
    this.conditions = table.conditions(match);
    this.except = MatchList.of(state.rule.except, table);
    this.#state = state;
    this.#per = per.map((name) => table.field(name));
    this.#keyParts = this.#per.map((field) => readerOf(field, !!secrets, isSecret(field.name, identity)));
    this.#tenant = fair === undefined ? undefined : readerOf(table.field(fair), true, isSecret(fair, identity));
    if (per[0] && overrides.length > 0) this.#overrides = new PatternTable(per[0], overrides, identity);
    this.#limitBy = limitBy && {
      field: table.field(limitBy.attribute),
      limits: new PatternTable(limitBy.attribute, limitBy.limits, identity),
    };
    this.#classes = priorities.map((priority) => priority.match && table.conditions(priority.match));
    this.#depthPerClass = (fair === undefined ? 1 : 2) / burstStepsOf(state.rule);
    this.#hasOptions =
      priorities.length > 1 || [unit, banMs, fair, limitBy, this.#overrides].some((setting) => setting !== undefined);
  }

  claim(cost: Cost): Claim {
    const parts = this.#keyParts;
    const key = parts.length > 1 ? keyOfValues(parts.map(read)) : parts[0] ? keyOfValue(parts[0]()) : '';
    const claim = new Claim(this.#state, key, spendOf(this.#state.rule, cost));
    if (this.#hasOptions) this.#setOptions(claim, cost);
    return claim;
  }

  /** True when one of the request's `per` attributes is absent or empty. */
  get anonymous(): boolean {
    return this.#per.some(({ value }) => !value);
  }

  matchesOnlyBy(attributes: Attributes): boolean {
    for (const { field } of this.conditions) if (!Object.hasOwn(attributes, field.name)) return false;
    return true;
  }

  /** The first `per` attribute that the request lacks. */
  get missing(): string | undefined {
    return this.#per.find(({ value }) => value === undefined)?.name;
  }

  #setOptions(claim: Claim, cost: Cost): void {
    const { unit, banMs } = this.#state.rule;
    const options = claim.edit();
    if (unit !== undefined && cost !== 0) options.minRoom = 1;
    if (banMs !== undefined) options.anonymous = this.anonymous;
    options.tenant = this.#tenant?.();
    if (this.#classes.length > 1) {
      const rank = this.#rank();
      options.depth = 1 - rank * this.#depthPerClass;
      options.priority = rank / (this.#classes.length - 1);
    }
    const [first, plan] = [this.#per[0]?.value, this.#limitBy?.field.value];
    const overridden = first === undefined ? undefined : this.#overrides?.get(first);
    const limit = overridden ?? (plan === undefined ? undefined : this.#limitBy?.limits.get(plan));
    if (limit === undefined) return;
    options.ownLimit = limit === UNLIMITED ? Number.POSITIVE_INFINITY : limit;
    options.limitSource = overridden === undefined ? 'limitBy' : 'overrides';
  }

  #rank(): number {
    const rank = this.#classes.findIndex((conditions) => conditions !== undefined && holds(conditions));
    return rank >= 0 ? rank : this.#classes.indexOf(undefined);
  }
}

const applying = (rules: readonly BoundRule[], own: Attributes | undefined): BoundRule[] =>
  rules.filter((rule) => (!own || rule.matchesOnlyBy(own)) && !rule.except?.spares());

/** A policy, made ready to turn attributes into claims. */
export class RuleSet {
  readonly policy: Policy;
  readonly states = new Map<string, RuleState>();
  readonly attributeNames: ReadonlySet<string>;
  readonly table: AttributeTable;
  readonly units: ReadonlySet<string>;
  /** True when the end of a request can change anything for some rule. */
  readonly awaitsEnds: boolean;
  readonly #exempt: MatchList | undefined;
  readonly #deny: MatchList | undefined;
  readonly #hasExceptions: boolean;
  readonly #bound: BoundRule[];
  readonly #index: RuleIndex<BoundRule>;

  /** A rule that is the same in `previous` keeps what this process has learned about it. */
  constructor(policy: Policy, partitions: number, isLive: (rule: Rule) => boolean, previous?: RuleSet) {
    this.policy = policy;
    this.table = new AttributeTable(policy.identity, previous?.table);
    const bound = policy.rules.map((rule, order) => {
      const known = previous?.states.get(rule.name);
      const same = known && JSON.stringify(known.rule) === JSON.stringify(rule);
      const state = same ? known : new RuleState(new RuleCounters(rule, partitions, isLive(rule)));
      this.states.set(rule.name, state);
      return new BoundRule(state, order, this.table, policy.identity);
    });
    this.units = new Set(policy.rules.flatMap(({ unit }) => unit ?? []));
    this.awaitsEnds = [...this.states.values()].some(({ awaitsEnd }) => awaitsEnd);
    this.#exempt = MatchList.of(policy.exempt, this.table);
    this.#deny = MatchList.of(policy.deny, this.table);
    this.#hasExceptions = bound.some(({ except }) => except);
    this.#bound = bound;
    this.#index = new RuleIndex(bound);
    this.attributeNames = this.table.names;
  }

  /** Loads a request into `table`, and names the list that decides it in place of the rules, if one does. */
  listOf(attributes: unknown): 'exempt' | 'deny' | undefined {
    this.table.load(attributes);
    if (this.#deny?.catches()) return 'deny';
    return this.#exempt?.spares() ? 'exempt' : undefined;
  }

  /**
   * None for an exempt request, and `DENIED` for a denied one. A path that servers read in several ways is held to the
   * rules of all, each at the lowest of its priorities. With `own`, a rule applies only if its `match` reads nothing else.
   */
  claimsOf(attributes: unknown, cost: Cost, own?: Attributes): Claim[] {
    const list = this.listOf(attributes);
    if (list) return list === 'deny' ? DENIED : [];
    const claims = this.#claims(cost, own);
    while (this.table.nextPathReading()) mergeClaims(claims, this.#claims(cost, own));
    return claims;
  }

  /** The names of the rules that the request in `table` is let off, by `exempt` or by their own `except`. */
  spared(): string[] {
    const exempt = this.#exempt?.spares();
    if (!exempt && !this.#hasExceptions) return [];
    return this.policy.rules.filter((_, i) => exempt || this.#bound[i]?.except?.spares()).map(({ name }) => name);
  }

  /** A look at the key that these attributes name in one rule, whether or not its `match` holds. */
  claimOn(name: string, key: Attributes): Claim {
    const rule = this.#bound[this.policy.rules.findIndex((each) => each.name === name)];
    if (!rule) throw badOption(`No rule is named ${quote(String(name))}.`);
    this.table.load(key);
    if (rule.missing !== undefined) {
      const problem = `Rule "${name}" counts by "${rule.missing}", so give that attribute.`;
      throw new HeadgateError('HEADGATE_BAD_ATTRIBUTES', problem);
    }
    const claim = rule.claim(0);
    claim.edit().anonymous = rule.anonymous;
    return claim;
  }

  #claims(cost: Cost, own: Attributes | undefined): Claim[] {
    const found = this.#index.find(this.table);
    const rules = own || this.#hasExceptions ? applying(found, own) : found;
    const claims = new Array<Claim>(rules.length);
    for (let i = 0; i < rules.length; i++) claims[i] = (rules[i] as BoundRule).claim(cost);
    return claims;
  }
}
