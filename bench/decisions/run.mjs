// npm run bench -- [case...] [--rounds 5] [--ms 1000] [--only text]
import { parseArgs } from 'node:util';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { printTable } from '../table.mjs';
import { peers } from './contenders.mjs';
import { race } from './race.mjs';
import { heapOverKeys, manyRules, millionExpiring, millionKeys } from './scale.mjs';

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    rounds: { type: 'string', default: '5' },
    ms: { type: 'string', default: '1000' },
    only: { type: 'string', default: '' },
  },
});
const timing = { rounds: Number(values.rounds), ms: Number(values.ms) };
const chosen = (contenders) => contenders.filter(({ name }) => new RegExp(values.only).test(name));

const headgate = (name, rule) => ({ name: `Headgate, ${name}`, rule });
const algorithms = ['fixed-window', 'token-bucket', 'sliding-window', 'sliding-log'];
const exact = algorithms.map((algorithm) => headgate(algorithm, { algorithm }));

// No check is refused, and a bucket refills more slowly than its key is asked for, so every key keeps live state.
const user = { name: 'user', per: ['user'], limit: 100_000, window: '30d' };
const busy = { limit: 1e10, window: '30d' };
const three = [user, { name: 'route', per: ['route'], ...busy }, { name: 'all', ...busy }];
const ordinary = [
  { ...user, window: '1m' },
  { name: 'service', limit: 1e7, window: '1s', adaptive: { min: 10, targets: { cpu: 0.8 } } },
];

async function speed(title, contenders, load, against = peers) {
  const results = await race(chosen([...contenders, ...against]), load, timing);
  const best = Math.max(...results.filter(({ peer }) => peer).map(({ perSecond }) => perSecond));
  const rows = results.map(({ name, perSecond, p50, p99, redisMicros }) => ({
    limiter: name,
    'decisions/s': perSecond,
    '× best peer': (perSecond / best).toFixed(2),
    'p50 ms': p50.toFixed(2),
    'p99 ms': p99.toFixed(2),
    'Redis CPU µs': redisMicros.toFixed(2),
  }));
  printTable(title, rows);
}

const cases = {
  ordinary: () => {
    const stacked = peers.flatMap((peer) =>
      peer.pipelined ? [] : { ...peer, name: `${peer.peer}, stacked`, inTurn: true },
    );
    const atOnce = peers.flatMap((peer) => (peer.pipelined ? { ...peer, name: `${peer.peer}, both at once` } : []));
    const load = { rules: ordinary, keyCount: 10_000, callers: 1, processes: 4 };
    return speed('Four processes, one request at a time, two rules', [{ name: 'Headgate' }], load, [
      ...stacked,
      ...atOnce,
    ]);
  },
  keys: () => {
    const turning = headgate('sliding-window of 1 s', { algorithm: 'sliding-window', window: '1s' });
    return speed('70,000 keys, 200 callers', [...exact, turning], { rules: [user], keyCount: 70_000, callers: 200 });
  },
  pool: () => speed('70,000 keys, 64 callers', [exact[2]], { rules: [user], keyCount: 70_000, callers: 64 }),
  hot: () => {
    const leased = headgate('token-bucket, leased', { algorithm: 'token-bucket', lease: '50ms' });
    return speed('One hot key, 200 callers', [...exact, leased], {
      rules: [{ ...user, ...busy }],
      keyCount: 1,
      callers: 200,
    });
  },
  lone: () => speed('One caller at a time', exact, { rules: [user], keyCount: 10_000, callers: 1 }),
  three: () =>
    speed('Three rules a request, 200 callers', exact.slice(0, 3), { rules: three, keyCount: 70_000, callers: 200 }),
  async bytes() {
    const rows = [];
    for (const contender of chosen([...exact, ...peers.filter(({ pipelined }) => pipelined)])) {
      const { bytes, slowestMs } = await millionKeys(contender);
      const limiter = contender.peer ?? contender.name;
      rows.push({ limiter, 'Redis bytes a key': Math.round(bytes), 'slowest command, ms': slowestMs.toFixed(1) });
    }
    printTable('A million keys', rows);
  },
  async expiry() {
    const rows = [];
    for (const contender of chosen([exact[2], peers.at(-1)])) {
      const { slowestMs, longestWaitMs } = await millionExpiring(contender);
      rows.push({
        limiter: contender.peer ?? contender.name,
        'slowest command, ms': slowestMs.toFixed(1),
        'longest wait of a caller, ms': longestWaitMs.toFixed(1),
      });
    }
    printTable('A million keys expiring', rows);
  },
  async rules() {
    const counts = [10, 1000];
    const rates = await manyRules(counts, timing);
    const rowOf = (rate, i) => ({
      rules: counts[i],
      'decisions/s': rate,
      'cost of a check': (rates[0] / rate).toFixed(2),
    });
    printTable('Many rules', rates.map(rowOf));
  },
  async heap() {
    setFlagsFromString('--expose-gc');
    const megabytes = await heapOverKeys(runInNewContext('gc'));
    const rows = [1, 5, 10].map((millions) => ({ 'million keys': millions, 'heap, MB': megabytes[millions - 1] }));
    printTable('Ten million distinct keys', rows);
  },
};

for (const name of positionals.length > 0 ? positionals : Object.keys(cases)) {
  if (!Object.hasOwn(cases, name)) throw new Error(`No case "${name}". There are: ${Object.keys(cases).join(', ')}.`);
  await cases[name]();
}
