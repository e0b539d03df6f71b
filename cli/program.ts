// The commands and their help. Each one's code is imported only when it runs, so that none pays for the others.
import { createRequire } from 'node:module';
import { Argument, Command, Option } from 'commander';
import { REPORT_FORMATS } from '../config/settings.ts';

const { version } = createRequire(import.meta.url)('headgate/package.json');

const examples = (lines: string[]): string => `\nExamples:\n${lines.map((line) => `  headgate ${line}`).join('\n')}`;

const collect = (value: string, earlier: string[] = []): string[] => [...earlier, value];

const logLevel = (): Option =>
  new Option('--log-level <level>', 'the least that is logged')
    .choices(['debug', 'info', 'warn', 'error'])
    .env('HEADGATE_LOG_LEVEL')
    .default('info');

export function createProgram(): Command {
  const program = new Command('headgate')
    .description('A distributed rate limiter that finds its own limit.')
    .version(version)
    .addOption(
      new Option('-c, --config <file>', 'the configuration file').env('HEADGATE_CONFIG').default('headgate.yaml'),
    )
    .configureHelp({ showGlobalOptions: true })
    .showHelpAfterError('Add --help for usage and examples.')
    .addHelpText('after', examples(['init', 'run', 'check user=42', 'status', 'help pin']))
    .addHelpText('after', '\nExit codes: 0 done, 1 failed or refused, 2 bad usage or configuration.')
    .exitOverride();

  const file = (): string => program.opts().config;
  const command = (usage: string, description: string, ...lines: string[]): Command =>
    program.command(usage).description(description).addHelpText('after', examples(lines));

  command(
    'init',
    'write a configuration that runs as it is',
    'init',
    'init --config /etc/headgate/headgate.yaml',
  ).action(async () => (await import('./commands/init.ts')).init(file()));

  command('validate', 'check a configuration without applying it', 'validate', 'validate --config staging.yaml').action(
    async () => (await import('./commands/validate.ts')).validate(file()),
  );

  command('run', 'run the daemon; SIGHUP reloads it and SIGTERM stops it', 'run', 'run --role agent')
    .addOption(new Option('--role <role>', 'do one job, not both').choices(['agent', 'controller']))
    .addOption(logLevel())
    .action(async (options) => (await import('./commands/run.ts')).run(file(), options));

  command(
    'proxy',
    'protect an app in any language by standing in front of it; needs no file',
    'proxy --listen 8080 --upstream http://127.0.0.1:3000',
    'proxy --listen 0.0.0.0:8080 --upstream /run/app.sock --trusted-proxies 10.0.0.0/8',
  )
    .requiredOption('--listen <address>', 'host:port, a port on 127.0.0.1, or a Unix socket')
    .requiredOption('--upstream <url>', 'the app’s URL, or its Unix socket')
    .option('--trusted-proxies <ranges...>', 'what stands in front, such as loopback or 10.0.0.0/8')
    .addOption(logLevel())
    .action(async (options) => {
      const isNamed = program.getOptionValueSource('config') !== 'default';
      await (await import('./commands/proxy.ts')).proxy(file(), isNamed, options);
    });

  command('status', 'show the leader, nodes, live limits and warnings', 'status', 'status --json | jq .rules')
    .option('--json', 'print what /v1/status answers')
    .action(async (options) => (await import('./commands/status.ts')).status(file(), options));

  command(
    'check [name=value...]',
    'decide one request; exits with 1 when it is refused',
    'check user=42 path=/orders',
    'check user=42 --cost 0     # look without spending',
    'check org=acme --cost tokens=4000',
  )
    .option('--cost <amount>', 'what the request spends: a number, or unit=amount,...', '1')
    .option('--json', 'print the decision as JSON')
    .action(async (pairs, options) => (await import('./commands/check.ts')).check(file(), pairs, options));

  command(
    'top',
    'watch the heaviest and the most refused keys and routes',
    'top',
    'top --hour --once',
    'top --json | jq .incidents',
  )
    .option('--hour', 'count the last hour, not the last minute')
    .option('--rows <number>', 'how many rows each table has; by default what fits')
    .option('--once', 'print once, as when the output is not a terminal')
    .option('--json', 'print what /v1/top answers: both periods, and every row')
    .action(async (options) => (await import('./commands/top.ts')).top(file(), options));

  command(
    'why <name=value...>',
    'say which rules apply to a client, what it has used, and why it was refused',
    'why user=42',
    'why ip=203.0.113.7 path=/login',
  )
    .option('--json', 'print the same as JSON')
    .action(async (pairs, options) => (await import('./commands/why.ts')).why(file(), pairs, options));

  command('explain <rule>', 'say why a rule has its limit, and how it changed', 'explain service')
    .option('--json', 'print the same as JSON')
    .action(async (rule, options) => (await import('./commands/explain.ts')).explain(file(), rule, options));

  command(
    'pin <rule> <limit>',
    'hold a rule at a limit for a while, on every node',
    'pin service 500            # 500 in each of the rule’s windows',
    'pin service 0 --for 30s    # refuse everything for half a minute',
  )
    .option('--for <duration>', 'how long until the pin ends by itself', '10m')
    .action(async (rule, limit, options) => (await import('./commands/pin.ts')).pin(file(), rule, limit, options));

  command('unpin <rule>', 'end a pin now', 'unpin service').action(async (rule) =>
    (await import('./commands/pin.ts')).unpin(file(), rule),
  );

  command(
    'usage [name=value...]',
    'show each matching rule’s limit and use, spending nothing',
    'usage org=acme plan=pro',
  )
    .option('--json', 'print what /v1/usage answers')
    .action(async (pairs, options) => (await import('./commands/usage.ts')).usage(file(), pairs, options));

  command(
    'override <rule> <limit> [name=value...]',
    'give one key a limit of its own, on every node',
    'override monthly 5000 org=acme --for 30d',
    'override monthly unlimited org=acme',
    'override monthly none org=acme    # back to the configuration',
  )
    .option('--for <duration>', 'how long until it ends by itself (default: never)')
    .action(async (rule, limit, pairs, options) =>
      (await import('./commands/keys.ts')).override(file(), rule, limit, pairs, options),
    );

  command('ban <rule> [name=value...]', 'have a rule refuse one key for a while', 'ban per-user user=42 --for 1h')
    .option('--for <duration>', 'how long it lasts (default: the rule’s own "ban")')
    .action(async (rule, pairs, options) => (await import('./commands/keys.ts')).ban(file(), rule, pairs, options));

  command(
    'reset <rule> [name=value...]',
    'give one counter its whole limit back, and lift its ban',
    'reset per-user user=42',
  ).action(async (rule, pairs) => (await import('./commands/keys.ts')).reset(file(), rule, pairs));

  const rules = command(
    'rules',
    'list the versions of the rules, newest first',
    'rules',
    'rules diff',
    'rules rollback',
  )
    .option('--json', 'print JSON; the list then has the rules themselves')
    .allowExcessArguments()
    .action(async (options) => {
      const [action] = rules.args;
      if (action !== undefined) rules.error(`error: unknown command '${action}'`);
      await (await import('./commands/rules.ts')).list(file(), options);
    });
  rules
    .command('diff [from] [to]')
    .allowExcessArguments(false)
    .description('compare two versions, or one with "file"; by default the last two')
    .addHelpText('after', examples(['rules diff 3 5', 'rules diff file    # what a reload would change']))
    .action(async (from, to) => (await import('./commands/rules.ts')).diff(file(), from, to, rules.opts()));
  rules
    .command('rollback [version]')
    .allowExcessArguments(false)
    .description('put an earlier version in force on every node; by default the one before')
    .addHelpText('after', examples(['rules rollback', 'rules rollback 3']))
    .action(async (version) => (await import('./commands/rules.ts')).rollback(file(), version, rules.opts()));

  command(
    'dead-letters',
    'list, replay or drop the requests that the queue consumers gave up on',
    'dead-letters list',
    'dead-letters replay --all',
    'dead-letters drop 1798868000123-0',
  )
    .addArgument(new Argument('[action]').choices(['list', 'replay', 'drop']).default('list'))
    .argument('[id...]', 'dead letters, as `list` names them')
    .option('--all', 'replay or drop every one')
    .option('--json', 'list them as JSON, with the requests themselves')
    .action(async (action, ids, options) =>
      (await import('./commands/dead-letters.ts')).deadLetters(file(), action, ids, options),
    );

  command(
    'report',
    'say how much capacity is left, from saved history',
    'report',
    'report --since 30d --output capacity.html',
    'report --times 3           # nodes for three times the traffic',
  )
    .option('--since <duration>', 'how far to look back', '7d')
    .addOption(new Option('--format <format>', 'by default the extension of --output, or text').choices(REPORT_FORMATS))
    .option('--times <numbers>', 'multiples of the peak to count nodes for (default: 1,2,5,10)')
    .option('-o, --output <file>', 'write to a file')
    .action(async (options) => (await import('./commands/report.ts')).report(file(), options));

  command(
    'replay [file...]',
    'try the rules on recorded access logs; touches no live counter',
    'replay /var/log/nginx/access.log*      # common, combined, Caddy or Traefik; gzip too',
    'replay app.jsonl --field time=started --field user=auth.sub',
    'replay --format json < access.log',
  )
    .addOption(new Option('--format <format>', 'of the result').choices(['text', 'json', 'csv']).default('text'))
    .addOption(new Option('--json', 'the same as --format json').conflicts('format'))
    .option('--field <name=field>', 'where JSON lines keep an attribute, time, status or cost; repeat it', collect)
    .action(async (files, options) => (await import('./commands/replay.ts')).replay(file(), files, options));

  command('demo', 'watch Headgate protect real worker processes through an overload', 'demo', 'demo --seconds 5')
    .option('--seconds <number>', 'how long each of the four phases lasts', '12')
    .action(async (options) => (await import('./commands/demo.ts')).demo(options));

  return program;
}
