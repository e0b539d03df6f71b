// One of several processes. At each message it sends `count` checks and reports how many Redis allowed.
import { createLimiter } from '../../dist/limiter/index.js';

const limiter = await createLimiter({ ...JSON.parse(process.argv[2]), onWarning() {} });
process.on('message', async ({ count }) => {
  const decisions = await Promise.all(Array.from({ length: count }, () => limiter.check({ user: 'one' })));
  process.send(decisions.filter(({ allowed, degraded }) => allowed && !degraded).length);
});
process.on('disconnect', () => limiter.close());
process.send('ready');
