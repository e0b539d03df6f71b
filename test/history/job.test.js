import { expect, onTestFinished, test, vi } from 'vitest';
import { Interrupted, Job } from '../../history/job.ts';

const createLog = () => ({ warn: vi.fn(), info: vi.fn() });

test('a failing job waits twice as long each time, up to eight seconds, and says so once', async () => {
  let nowMs = 0;
  const clock = vi.spyOn(performance, 'now').mockImplementation(() => nowMs);
  onTestFinished(() => clock.mockRestore());
  const log = createLog();
  const job = new Job('Saving', log);
  const attempts = [];
  for (; nowMs <= 24_000; nowMs += 500) {
    await job.attempt(async () => {
      attempts.push(nowMs / 1000);
      if (nowMs < 20_000) throw new Error('down');
    });
  }
  expect(attempts).toEqual([0, 0.5, 1.5, 3.5, 7.5, 15.5, 23.5, 24]);
  expect([log.warn.mock.calls.length, log.info.mock.calls]).toEqual([1, [['Saving works again']]]);
});

test('a job never overlaps itself, and an interruption is no failure', async () => {
  const log = createLog();
  const job = new Job('Saving', log);
  const work = vi.fn(() => Promise.reject(new Interrupted()));
  await Promise.all([job.attempt(work), job.attempt(work)]);
  expect(work).toHaveBeenCalledTimes(1);
  await job.attempt(work);
  expect([work.mock.calls.length, log.warn.mock.calls]).toEqual([2, []]);
});
