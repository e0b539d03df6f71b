// Floods of one route, from 40 s to 100 s, beside ordinary traffic at about a third of capacity. Bystanders are the
// ordinary requests of that time.
import { createRandom } from './random.mjs';
import { simulate } from './simulate.mjs';

/** Four one-core nodes, with routes of 3, 6 and 60 ms of CPU. */
const SHOP = {
  offered: 200,
  cost: 0.003,
  routes: [
    { name: 'GET /', part: 0.68, cpu: 1 },
    { name: 'GET /item', part: 0.3, cpu: 2 },
    { name: 'GET /report', part: 0.02, cpu: 20 },
  ],
};

/** One node of two cores, with pages of 50 ms and a search of 250 ms. It starts at the limit that `init` writes. */
const BLOG = {
  nodes: 1,
  cores: 2,
  offered: 10,
  cost: 0.05,
  routes: [
    { name: 'GET /', part: 0.3, cpu: 1 },
    { name: 'GET /post', part: 0.68, cpu: 1 },
    { name: 'GET /?s', part: 0.02, cpu: 5 },
  ],
};
export const BLOG_SETTINGS = { deadline: 1, start: 30 };

const flooded = (service, flood, more) => ({
  seconds: 100,
  unscored: 40,
  deadline: 0.5,
  at: (t) => ({ ...service, flood: t >= 40 ? flood : undefined }),
  ...more,
});

let madeUp = 0;

export const FLOODS = {
  'a costly route': flooded(SHOP, { name: 'GET /report', rate: 200, cpu: 20 }),
  'a costly route, ends reported': flooded(SHOP, { name: 'GET /report', rate: 200, cpu: 20 }, { timed: true }),
  'a route never seen': flooded(SHOP, { name: 'GET /export', rate: 300, cpu: 10 }),
  'a new path for each request': flooded(SHOP, { name: () => `GET /x${(madeUp++).toString(36)}`, rate: 600, cpu: 4 }),
  'a blog’s search': flooded(BLOG, { name: 'GET /?s', rate: 25, cpu: 5 }, BLOG_SETTINGS),
  'a blog’s search, ends reported': flooded(
    BLOG,
    { name: 'GET /?s', rate: 25, cpu: 5 },
    { ...BLOG_SETTINGS, timed: true },
  ),
};

/** The blog at a third of its capacity for 12 s, and then at five times it. */
export const FIRST_SPIKE = {
  ...BLOG_SETTINGS,
  seconds: 42,
  unscored: 12,
  at: (t) => ({ ...BLOG, routes: [{ name: 'GET /', part: 1, cpu: 1 }], offered: t < 12 ? 13 : 200 }),
};

/**
 * WordPress as bench/apps finds it: a third of capacity for 12 s, and then `overload` for 10 s, from some moment between
 * two ticks. Refusals cost the same machine CPU, its speed wanders, and the first posts each pass for a route.
 */
export function wordpress(overload, target, seed) {
  const random = createRandom(seed);
  let [posts, slowness] = [0, 0];
  const routes = [
    { name: 'GET /', part: 0.15, cpu: 1 },
    { name: 'GET /page/*', part: 0.08, cpu: 1 },
    { name: 'GET /?s', part: 0.02, cpu: 2.3 },
    { name: () => (posts++ < 16 ? `GET /post-${posts}` : 'GET /*'), part: 0.75, cpu: 1 },
  ];
  const periods = Array.from({ length: 44 }, (_, period) => {
    slowness = 0.7 * slowness + 0.06 * random.normal();
    const usual = { nodes: 1, cores: 2, offered: 18, background: 0.03, refusalCost: 0.001, routes };
    const lull = period === 24 ? random.between(0, 0.45) : 0;
    return { ...usual, cost: 0.032 * (1 + slowness), lull, ...(period >= 24 && overload) };
  });
  return { ...BLOG_SETTINGS, target, phase: 0.45, noise: 0.01, seconds: 22, unscored: 12, at: (t) => periods[2 * t] };
}

export const WORDPRESS_SPIKE = { offered: 270 };
export const WORDPRESS_CRAWLER = { flood: { name: 'GET /?s', rate: 140, cpu: 2.3 } };

/** The shares of the bystanders that got an answer on time, and of all admitted requests that did, and the mean CPU. */
export async function scoreFlood(scenario, law, seed) {
  const rows = (await simulate(scenario, law, seed)).rows.filter(({ t }) => t >= scenario.unscored);
  const total = (key) => rows.reduce((sum, row) => sum + row[key], 0);
  const bystanders = total('bystandersOnTime') / total('bystanders');
  return { bystanders, onTime: 1 - total('late') / total('served'), cpu: total('value') / rows.length };
}
