import { on } from 'node:events';
import { relative } from 'node:path';
import type { Logger } from 'pino';
import { messageOf } from '../../config/errors.ts';
import type { Settings } from '../../config/settings.ts';
import { loadConfigOnThread } from '../config-thread.ts';
import type { Daemon, Role } from '../daemon.ts';
import { createLog } from '../log.ts';
import { print } from '../text.ts';

const STOP_TIMEOUT_MS = 15_000;

function thingsToTry(url: string, { token, proxy, file }: Settings): string[] {
  // In a checkout there is no `headgate` on the PATH.
  const headgate = process.env.npm_package_name === 'headgate' ? 'node dist/cli/main.js' : 'headgate';
  if (proxy) return [`${headgate} status --config ${relative('.', file)}`];
  const commands = [`${headgate} check user=42`, `${headgate} status`];
  if (token !== undefined || !url.startsWith('http')) return commands;
  return [`curl ${url}/v1/check -H 'content-type: application/json' -d '{"attributes":{"user":"42"}}'`, ...commands];
}

function announce(
  { url, proxyUrl, envoyTarget }: Daemon,
  settings: Settings,
  role: Role | undefined,
  log: Logger,
): void {
  const next = url === undefined ? [] : thingsToTry(url, settings);
  const facts = { url, proxy: proxyUrl, envoy: envoyTarget, namespace: settings.namespace, role, pid: process.pid };
  log.info(process.stdout.isTTY ? facts : { ...facts, try: next }, 'Headgate is running');
  if (!process.stdout.isTTY || url === undefined) return;
  if (proxyUrl) print('', `Send the app's traffic to ${proxyUrl}`);
  print('', `Watch it at ${url}/ and, in another terminal, try:`, ...next.map((line) => `  ${line}`), '');
}

async function reload(daemon: Daemon, file: string, load: () => Promise<Settings>, log: Logger): Promise<void> {
  try {
    const needRestart = daemon.reload(await load());
    log.info({ file }, 'Reloaded the configuration');
    if (needRestart.length > 0) log.warn(`These settings change only on a restart: ${needRestart.join(', ')}`);
  } catch (error) {
    log.error({ error: messageOf(error) }, 'The reload failed, so the rules are unchanged');
  }
}

/** `withFlags` puts a command's flags over the file's settings, at the start and at each reload. */
export async function run(
  file: string,
  { role, logLevel }: { role?: Role; logLevel: string },
  withFlags = (settings: Settings): Settings => settings,
): Promise<void> {
  let loadedText = '';
  async function load(text?: string): Promise<Settings> {
    const loaded = await loadConfigOnThread(file, text);
    loadedText = loaded.text;
    return withFlags(loaded.settings);
  }
  // A signal that arrives during the start waits for it to finish.
  const stopAsked = new Promise<string>((resolve) => process.on('SIGTERM', resolve).on('SIGINT', resolve));
  const hangUps = on(process, 'SIGHUP');

  const [settings, { startDaemon }] = await Promise.all([load(), import('../daemon.ts')]);
  const log = await createLog(settings.node, logLevel);
  const daemon = await startDaemon(settings, role, log);
  announce(daemon, settings, role, log);
  // One at a time, so that an older file cannot overtake a newer.
  let reloading = Promise.resolve();
  function reloadInTurn(text?: string): Promise<void> {
    reloading = reloading.then(() => reload(daemon, file, () => load(text), log));
    return reloading;
  }
  void (async () => {
    for await (const _ of hangUps) await reloadInTurn();
  })();
  const stopping = new AbortController();
  if (settings.watch) {
    const { watchFile } = await import('../watch-file.ts');
    void watchFile(file, { loaded: () => loadedText, reload: reloadInTurn }, stopping.signal);
  }

  log.info({ signal: await stopAsked }, 'Stopping');
  stopping.abort();
  const deadline = setTimeout(() => {
    log.error(`Not stopped after ${STOP_TIMEOUT_MS / 1000} s; giving up`);
    process.exit(1);
  }, STOP_TIMEOUT_MS).unref();
  await daemon.stop(() => deadline.refresh());
  log.info('Stopped');
}
