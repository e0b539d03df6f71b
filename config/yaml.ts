// Parses YAML within size limits. Its errors never quote the text, which may hold a password.
import * as YAML from 'yaml';
import { ConfigError, describeError, fold, type Path } from './config-error.ts';
import { type Environment, expandVariables } from './variables.ts';

/** A key with its value is about eight. This leaves room for 100,000 addresses, each on a line with a comment. */
const MAX_LEXEMES = 1_000_000;
const MAX_DEPTH = 32;
/** The size of a file once its aliases and variables are filled in. A node counts as `NODE_SIZE` plus its text. */
const MAX_EXPANDED_SIZE = 16_000_000;
const NODE_SIZE = 16;

// Every scalar but null stays text, so `007` and `1.10` keep their spelling. `uniqueKeys` takes quadratic time.
const OPTIONS = { schema: 'failsafe', customTags: ['null' as const], merge: true, stringKeys: true, uniqueKeys: false };

const TOO_DEEP = `nested more than ${MAX_DEPTH} levels deep; look for a bracket that is not closed`;
const QUOTE_IT = 'put the value in quotes, as in "*"';
const ALIGN = 'line this key up with its neighbours, put a space after each colon, and quote a value that holds ": "';
const FIXES: { [code in YAML.ErrorCode]?: string } = {
  TAB_AS_INDENT: 'indent with spaces, not tabs',
  BAD_INDENT: 'line this up with its neighbours, and close every [ and { above it',
  BLOCK_AS_IMPLICIT_KEY: ALIGN,
  MULTILINE_IMPLICIT_KEY: ALIGN,
  NON_STRING_KEY: `a key must be plain text; ${QUOTE_IT}`,
  BAD_ALIAS: `"*" has a meaning at the start of a value; ${QUOTE_IT}`,
  BAD_SCALAR_START: `a value cannot start with this character; ${QUOTE_IT}`,
  BAD_DQ_ESCAPE: 'a backslash starts an escape inside double quotes; use single quotes',
  MISSING_CHAR: 'line this up with its neighbours, and look for a missing quote, bracket, comma or colon',
};

/** Throws an error about the line that holds `offset`. */
type Fail = (offset: number, problem: string) => never;

const startOf = (node: unknown): number => (YAML.isNode(node) && node.range?.[0]) || 0;

function* tokensOf(text: string, fail: Fail): Generator<YAML.CST.Token> {
  const parser = new YAML.Parser();
  let lexemes = 0;
  for (const lexeme of new YAML.Lexer().lex(text)) {
    for (const token of parser.next(lexeme)) {
      yield token;
      // One is enough to report, and a file of nothing but errors would take seconds.
      if (token.type === 'error') return;
    }
    if (++lexemes > MAX_LEXEMES) fail(0, 'the file has too many keys and values; use fewer');
    if (parser.stack.length > MAX_DEPTH + 2) fail(parser.offset, TOO_DEEP);
  }
  yield* parser.end();
}

function failSyntax(document: YAML.Document, { code, pos: [offset] }: YAML.YAMLError, text: string, fail: Fail): never {
  // A quote left open is noticed only where the text ends, so the error moves to where it starts.
  YAML.visit(document, {
    Scalar(_, node) {
      if (node.type?.startsWith('QUOTE') && node.range?.[1] === offset) offset = startOf(node);
    },
  });
  const line = text.slice(text.lastIndexOf('\n', offset - 1) + 1, offset + 200).replace(/\n.*/s, '');
  let fix = FIXES[code] ?? 'check the indentation, brackets and quotes here';
  if (line.startsWith('```')) fix = 'this is a Markdown code fence; remove it';
  if (/[[{].*[^"']\$\{/.test(line.slice(-500))) fix = `inside { } or [ ], put a variable in quotes, as in "\${NAME}"`;
  return fail(offset, `not valid YAML: ${fix}`);
}

/** Fills in variables, and replaces each alias with its anchor's node, which `visit` then enters and counts again. */
function expand(document: YAML.Document, env: Environment, fail: Fail): void {
  const anchors = new Map<string, YAML.Node>();
  let size = 0;
  YAML.visit(document, {
    Alias(_, alias, parents) {
      const anchor = anchors.get(alias.source);
      if (anchor && !parents.includes(anchor)) return anchor;
      return fail(startOf(alias), `"*" starts an alias, and no anchor above has this name; ${QUOTE_IT}`);
    },
    Value(role, node, parents) {
      const offset = startOf(node);
      if (node.tag && !/^tag:yaml\.org,2002:(str|int|float|bool|map|seq)$/.test(node.tag)) {
        fail(offset, `"!" starts a YAML tag, which Headgate does not read; ${QUOTE_IT}`);
      }
      if (node.anchor && offset >= startOf(anchors.get(node.anchor))) anchors.set(node.anchor, node);
      if (YAML.isScalar(node) && node.value && role !== 'key') node.value = expandVariables(node.source ?? '', env);
      size += NODE_SIZE + (YAML.isScalar(node) ? String(node.value).length : 0);
      if (size > MAX_EXPANDED_SIZE) fail(offset, 'aliases or variables make the file too large; use fewer');
      if (parents.length > 2 * (MAX_DEPTH + 1)) fail(offset, TOO_DEEP);
    },
  });
}

const isMerge = (key: unknown): boolean => YAML.isScalar(key) && key.type === 'PLAIN' && key.source === '<<';
const itemsOf = (node: unknown): unknown[] => (YAML.isSeq(node) ? node.items : [node]);

function checkKeys({ items }: YAML.YAMLMap, fail: Fail): void {
  const names = new Set<string>();
  for (const { key, value } of items) {
    if (isMerge(key)) {
      if (!itemsOf(value).every(YAML.isMap)) fail(startOf(key), '"<<" merges a mapping, as in <<: *defaults');
    } else if (names.has(String(key))) {
      const problem = 'is set twice; keep one, or start a new list item with "- "';
      fail(startOf(key), describeError(new ConfigError(problem, [String(key)])));
    } else names.add(String(key));
  }
}

/** Undefined for an empty file. In the document's values, an unset variable stands as a ConfigError. */
export function parseYaml(text: string, env: Environment, fail: Fail): YAML.Document | undefined {
  const control = text.search(/(?![\t\n])\p{Cc}/u);
  if (control >= 0) fail(control, 'holds a control character; save the file as plain UTF-8 text');
  const space = text.search(/^ *(- *)?(\w[\w-]*:)?[\u00a0\u2000-\u200b\u202f\u3000]/m);
  if (space >= 0) fail(space, 'holds a non-breaking or invisible space; retype it with plain ones');

  let found: YAML.Document | undefined;
  for (const document of new YAML.Composer(OPTIONS).compose(tokensOf(text, fail), true)) {
    if (document.errors[0]) failSyntax(document, document.errors[0], text, fail);
    if (!document.contents || (YAML.isScalar(document.contents) && document.contents.value === null)) continue;
    if (found) fail(document.range[0], 'a second YAML document starts here; remove the "---"');
    expand(document, env, fail);
    YAML.visit(document, { Map: (_, map) => checkKeys(map, fail) });
    found = document;
  }
  return found;
}

/** A mapping's pairs, then those that it merges. */
function pairsOf(node: unknown): YAML.Pair[] {
  const own = YAML.isMap(node) ? node.items : [];
  return [...own, ...own.flatMap(({ key, value }) => (isMerge(key) ? itemsOf(value).flatMap(pairsOf) : []))];
}

/** Where `path` is in the text, and its value as typed. For an absent key, where its parent is. */
export function locate(document: YAML.Document, text: string, path: Path): { offset: number; written?: string } {
  let node: unknown = document.contents;
  let offset = startOf(node);
  for (const step of path) {
    const pairs = pairsOf(node);
    const pair =
      pairs.find(({ key }) => String(key) === step) ?? pairs.find(({ key }) => fold(String(key)) === fold(`${step}`));
    node = typeof step === 'number' ? itemsOf(node)[step] : pair?.value;
    offset = startOf(pair?.key ?? node) || offset;
  }
  if (!YAML.isScalar(node) || node.value === null) return { offset };
  // A value that ran on into the next line may have swallowed a secret there.
  const [firstLine, more] = text.slice(startOf(node), node.range?.[1]).split('\n', 2);
  return { offset, written: more === undefined ? node.source : `${firstLine} ...` };
}
