// Node serves every ready connection before it runs a timer or reads Redis's reply. Under a flood one turn of the event
// loop would take seconds, a control tick needs several turns, and the leader would lose its lease.

const MOST_A_TURN = 256;
const FEWEST_A_TURN = 16;
const LONG_TURN_MS = 40;

/**
 * Returns a function that starts work at once or, when this turn has had its share, in a later one, in order. Callers
 * wait for their answers, so that bounds what arrives in a turn too. It returns false when `mostWaiting` already wait.
 */
export function turnPacer(mostWaiting: number): (work: () => void) => boolean {
  const waiting: (() => void)[] = [];
  let share = MOST_A_TURN;
  let started = 0;
  let turnAt = 0;

  function start(work: () => void): void {
    if (started++ === 0) {
      turnAt = performance.now();
      setImmediate(nextTurn);
    }
    work();
  }

  function nextTurn(): void {
    // Large batches and a starved process both make requests dear.
    const long = waiting.length > 0 && performance.now() - turnAt > LONG_TURN_MS;
    share = long ? Math.max(FEWEST_A_TURN, share >> 1) : Math.min(MOST_A_TURN, share + FEWEST_A_TURN);
    started = 0;
    for (const work of waiting.splice(0, share)) start(work);
  }

  return (work) => {
    if (started < share) start(work);
    else if (waiting.length < mostWaiting) waiting.push(work);
    else return false;
    return true;
  };
}
