import { Mistake } from './mistake.ts';

export type Environment = Readonly<Record<string, string | undefined>>;

const REFERENCE = /\$\$\{|\$\{(?:([A-Za-z_]\w*)(?::-([^{}]*))?\})?/g;
const BEFORE_PASSWORD = /^\w+:\/\/[^/@:]*:$/;
// An escape that is already there stays, so a password works whether or not it was encoded.
const BREAKS_A_URL = /%(?![0-7][\dA-F]|[C-F][\dA-F]%|[89AB][\dA-F])|[\s/?#@:[\]\\]/gi;

/** Replaces `${NAME}` and `${NAME:-default}`; `$${` is a literal `${`. What a variable holds is never expanded again. */
export function expandVariables(text: string, env: Environment): string | Mistake {
  let mistake: Mistake | undefined;
  const expanded = text.replace(REFERENCE, (reference, name?: string, fallback?: string, offset = 0) => {
    if (reference === '$${') return '${';
    const held = name !== undefined && Object.hasOwn(env, name) ? env[name] : undefined;
    const value = fallback === undefined ? held : held || fallback;
    if (value === undefined) {
      mistake ??= new Mistake(
        name === undefined
          ? `a variable is written \${NAME} or \${NAME:-default}; for the characters themselves write $\${`
          : `the environment variable ${name} is not set; set it, or write \${${name}:-default}`,
      );
      return '';
    }
    const isPassword = text[offset + reference.length] === '@' && BEFORE_PASSWORD.test(text.slice(0, offset));
    return isPassword ? value.replace(BREAKS_A_URL, encodeURIComponent) : value;
  });
  return mistake ?? expanded;
}
