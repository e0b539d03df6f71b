import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { turnPacer } from '../../agent/doors/turn-pacer.ts';

test('a flood is started in order, a bounded share each turn, and refused past the bound', async () => {
  const pace = turnPacer(1000);
  const started = [];
  const accepted = Array.from({ length: 2000 }, (_, i) => pace(() => started.push(i)));
  expect(started).toHaveLength(256);
  expect(accepted.indexOf(false)).toBe(1256);

  while (started.length < 1256) {
    const before = started.length;
    await nextTurn();
    expect(started.length - before).toBeGreaterThan(0);
    expect(started.length - before).toBeLessThanOrEqual(256);
  }
  expect(started).toEqual(Array.from({ length: 1256 }, (_, i) => i));

  await nextTurn();
  pace(() => started.push('alone'));
  expect(started.at(-1)).toBe('alone');
});
