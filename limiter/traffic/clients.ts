// Names who sent a request, in the attributes that commands take.
import { normalizerOf } from '../../config/patterns/normalize.ts';
import type { Identity } from '../../config/rule.ts';
import { digestOf, isSecret } from '../../config/secrets.ts';
import { type Client, CUT_MARK, MAX_VALUE_CHARS } from '../../store/traffic/reports.ts';
import type { Attributes } from '../decision.ts';
import { textOf } from '../matching/attributes.ts';

/** The attribute as counters spell it, and as a digest if it is secret. */
function shownValue(name: string, attributes: Attributes, identity: Identity): string | undefined {
  const text = textOf(name, attributes[name]);
  if (text === undefined) return undefined;
  const value = normalizerOf(name, identity)?.(text) ?? text;
  if (isSecret(name, identity)) return digestOf(value);
  return (value.length > MAX_VALUE_CHARS ? value.slice(0, MAX_VALUE_CHARS) + CUT_MARK : value).toWellFormed();
}

/** Those of `names` that the request has. */
export function clientOf(names: readonly string[], attributes: Attributes, identity: Identity): Client {
  return Object.fromEntries(
    names.flatMap((name) => {
      const value = shownValue(name, attributes, identity);
      return value === undefined ? [] : [[name, value]];
    }),
  );
}

/** One for each attribute that may tell clients apart: those named, `user` and `ip`. */
export function eachClientOf(names: readonly string[], attributes: Attributes, identity: Identity): Client[] {
  const clients: Client[] = [];
  for (const name of new Set(names).add('user').add('ip')) {
    const value = shownValue(name, attributes, identity);
    if (value !== undefined) clients.push({ [name]: value });
  }
  return clients;
}

/** A rule with `per` has its key. One for the whole service has each attribute that may tell clients apart. */
export function clientsOf(
  { per, fair }: { per: readonly string[]; fair?: string },
  attributes: Attributes,
  identity: Identity,
): Client[] {
  return per.length > 0
    ? [clientOf(per, attributes, identity)]
    : eachClientOf(fair ? [fair] : [], attributes, identity);
}
