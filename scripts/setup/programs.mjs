// The programs that npm cannot install, and the package that holds each.
import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';

// Debian keeps servers out of an ordinary user's PATH.
const SERVER_FOLDERS = ['/usr/sbin', '/usr/local/sbin', '/opt/homebrew/sbin'];

export function addServersToPath() {
  process.env.PATH = [process.env.PATH, ...SERVER_FOLDERS].join(delimiter);
}

export const isOnPath = (command) => process.env.PATH.split(delimiter).some((dir) => existsSync(join(dir, command)));

const program = (name, apt, brew, ...aliases) => ({ name, apt, brew, found: () => [name, ...aliases].some(isOnPath) });

const phpExtension = (name) => ({
  name: `PHP's ${name} extension`,
  apt: `php-${name}`,
  otherwise: `pecl install ${name}`,
  found: () => spawnSync('php', ['--ri', name]).status === 0,
});

export const REDIS = program('redis-server', 'redis-server', 'redis');

export const TEST_PROGRAMS = [
  REDIS,
  program('mariadbd', 'mariadb-server', 'mariadb'),
  program('rabbitmq-server', 'rabbitmq-server', 'rabbitmq'),
  program('nginx', 'nginx', 'nginx'),
  program('php', 'php-cli', 'php'),
  phpExtension('apcu'),
  phpExtension('redis'),
  program('prometheus', 'prometheus', 'prometheus'),
  program('promtool', 'prometheus', 'prometheus'),
  program('prometheus-node-exporter', 'prometheus-node-exporter', 'node_exporter', 'node_exporter'),
  program('chromium', 'chromium', 'chromium', 'chromium-browser', 'google-chrome'),
  program('luacheck', 'lua-check', 'luacheck'),
  program('openssl', 'openssl', 'openssl'),
  program('git', 'git', 'git'),
  ...(process.platform === 'linux' ? [program('systemd-analyze', 'systemd')] : []),
];
