// Text to a YAML syntax tree, within bounds, with errors that never quote the text.
import { Composer, type CST, type Document, type ErrorCode, Lexer, type ParsedNode, Parser, visit } from 'yaml';

/** A key with its value is about eight. */
const MAX_LEXEMES = 500_000;
const MAX_DEPTH = 32;
const TOO_DEEP = `nested more than ${MAX_DEPTH} levels deep; look for a bracket that is not closed`;
export const QUOTE_IT = 'put the value in quotes, as in "*"';

/** A mistake that has a place in the text but no key. */
export class SyntaxMistake extends Error {
  readonly offset: number;

  constructor(offset: number, problem: string) {
    super(problem);
    this.offset = offset;
  }
}

const ALIGN = 'line this key up with its neighbours, put a space after each colon, and quote a value that holds ": "';

// The library's own messages can repeat part of a password.
const FIXES: { [code in ErrorCode]?: string } = {
  TAB_AS_INDENT: 'indent with spaces, not tabs',
  BAD_INDENT: 'line this up with its neighbours, and close every [ and { above it',
  BLOCK_AS_IMPLICIT_KEY: ALIGN,
  MULTILINE_IMPLICIT_KEY: ALIGN,
  BAD_ALIAS: `"*" and "&" have a meaning at the start of a value; ${QUOTE_IT}`,
  BAD_SCALAR_START: `a value cannot start with this character; ${QUOTE_IT}`,
  BAD_DQ_ESCAPE: 'a backslash starts an escape inside double quotes; use single quotes',
  MISSING_CHAR: 'line this up with its neighbours, and look for a missing quote, bracket, comma or colon',
};

function fixFor(code: ErrorCode, line: string): string {
  if (line.startsWith('```')) return 'this is a Markdown code fence; remove it';
  if (/[[{].*[^"']\$\{/.test(line)) return `inside { } or [ ], put a variable in quotes, as in "\${NAME}"`;
  if (/[:[,-]\s*\*[\s*/.]/.test(`${line} `)) return `"*" has a meaning at the start of a value; ${QUOTE_IT}`;
  return FIXES[code] ?? 'check the indentation, brackets and quotes here';
}

/** Parsing costs far more than lexing, so a text with too many parts is refused in between. */
function lexemesOf(text: string): string[] {
  const lexemes: string[] = [];
  for (const lexeme of new Lexer().lex(text)) {
    if (lexemes.push(lexeme) > MAX_LEXEMES)
      throw new SyntaxMistake(0, 'the file has too many keys and values; use fewer');
  }
  return lexemes;
}

function* tokensOf(text: string): Generator<CST.Token> {
  const parser = new Parser();
  for (const lexeme of lexemesOf(text)) {
    for (const token of parser.next(lexeme)) {
      yield token;
      // One is enough to report, and a file of nothing else would take seconds.
      if (token.type === 'error') return;
    }
    if (parser.stack.length > MAX_DEPTH + 2) throw new SyntaxMistake(parser.offset, TOO_DEEP);
  }
  yield* parser.end();
}

function refuseOddCharacters(text: string): void {
  const control = text.search(/(?![\t\n])\p{Cc}/u);
  if (control >= 0) throw new SyntaxMistake(control, 'holds a control character; save the file as plain UTF-8 text');
  const odd = text.search(/^ *(- *)?(\w[\w-]*:)?[\u00a0\u2000-\u200b\u202f\u3000]/m);
  if (odd >= 0) throw new SyntaxMistake(odd, 'holds a non-breaking or invisible space; retype it with plain ones');
}

/** A quote left open is noticed only where the text ends, which may be far below. */
function startOfOpenQuote(document: Document, errorOffset: number): number | undefined {
  let start: number | undefined;
  visit(document, {
    Scalar(_, { type, range }) {
      if (type?.startsWith('QUOTE') && range?.[1] === errorOffset) start = range[0];
    },
  });
  return start;
}

/** The root node, or null for an empty file. Every scalar stays text, so `007` and `1.10` keep their spelling. */
export function parseYaml(text: string): ParsedNode | null {
  refuseOddCharacters(text);
  let root: ParsedNode | null = null;
  for (const document of new Composer({ schema: 'failsafe', uniqueKeys: false }).compose(tokensOf(text), true)) {
    const [error] = document.errors;
    if (error) {
      const offset = startOfOpenQuote(document, error.pos[0]) ?? error.pos[0];
      const line = text.slice(text.lastIndexOf('\n', offset - 1) + 1).split('\n', 1)[0] ?? '';
      throw new SyntaxMistake(offset, `not valid YAML: ${fixFor(error.code, line.slice(0, 500))}`);
    }
    const { contents } = document;
    if (!contents || contents.range[0] === contents.range[1]) continue;
    if (root) throw new SyntaxMistake(document.range[0], 'a second YAML document starts here; remove the "---"');
    root = contents;
  }
  return root;
}
