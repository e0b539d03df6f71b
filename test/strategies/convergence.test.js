import { describe, expect, test } from 'vitest';
import { EVENTS, secondsToSettle } from '../../bench/control/convergence.mjs';
import { SCENARIOS } from '../../bench/control/scenarios.mjs';
import { simulate } from '../../bench/control/simulate.mjs';
import { guarded, unguarded } from './laws.js';

const SEEDS = [11, 12, 13, 14, 15, 16, 17, 18, 19];

const timesOf = (event, law) => SEEDS.map((seed) => secondsToSettle(EVENTS[event], law, seed)).sort((a, b) => a - b);

function meanHarm(name, law) {
  const harms = SEEDS.slice(0, 3).map((seed) => simulate(SCENARIOS[name], law, seed).harm);
  return harms.reduce((a, b) => a + b) / harms.length;
}

describe('with the guards', () => {
  test.each(Object.keys(EVENTS))('the limit is within 10% of the right rate in time: %s', (event) => {
    expect(timesOf(event, guarded).at(-1)).toBeLessThanOrEqual(EVENTS[event].aim);
  });

  // The best baseline does no harm in most of these, and 7% at 20 a second.
  test.each(Object.keys(SCENARIOS))('harm in "%s" is within 3 points of the best baseline', (name) => {
    expect(meanHarm(name, guarded)).toBeLessThan(name === 'capacity 20/s' ? 0.06 : 0.03);
  });
});
