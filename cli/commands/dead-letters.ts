import { HeadgateError } from '../../config/errors.ts';
import type { Settings } from '../../config/settings.ts';
import { table } from '../../config/terminal-text.ts';
import { type DeadLetter, streamDeadLetters } from '../../gateway/queues/dead-letters.ts';
import { redactMessage } from '../../gateway/queues/redact.ts';
import { usageError } from '../arguments.ts';
import { loadConfig } from '../load-config.ts';
import { print, printJson } from '../text.ts';
import { withStore } from '../with-store.ts';

async function forEachLetter(settings: Settings, visit: (letter: DeadLetter) => unknown): Promise<void> {
  const { stream, rabbitmq } = settings.queues;
  if (!stream && !rabbitmq) throw usageError(`${settings.file} switches on no queue consumer. Add one under "queues".`);
  const visitAll = async (letters: AsyncIterable<DeadLetter>): Promise<void> => {
    for await (const letter of letters) await visit(letter);
  };
  if (stream) await withStore(settings, (store) => visitAll(streamDeadLetters(store)));
  if (rabbitmq)
    await visitAll((await import('../../gateway/queues/rabbitmq-dead-letters.ts')).rabbitmqDeadLetters(rabbitmq));
}

async function list(settings: Settings, json: boolean | undefined): Promise<void> {
  const letters: DeadLetter[] = [];
  await forEachLetter(settings, (letter) => letters.push(letter));
  const rows = letters.map(({ id, door, atMs, reason, replyTo, body }) => {
    // A letter that the broker or an older daemon stored holds the message as it was sent.
    const request = redactMessage(body, settings.policy.identity).toString();
    return { id, door, at: new Date(atMs).toISOString(), reason, replyTo, request };
  });
  if (json) printJson(rows);
  else if (rows.length === 0) print('No dead letters.');
  else
    print(...table([['ID', 'QUEUE', 'TIME', 'REASON'], ...rows.map((row) => [row.id, row.door, row.at, row.reason])]));
}

export async function deadLetters(
  file: string,
  action: 'list' | 'replay' | 'drop',
  ids: string[],
  { all = false, json }: { all?: boolean; json?: boolean },
): Promise<void> {
  if (action === 'list') {
    if (ids.length > 0) throw usageError('`list` takes no ids. Add --json to see the requests themselves.');
    return list(loadConfig(file), json);
  }
  const hasIds = ids.length > 0;
  if (all === hasIds) throw usageError(`Give either the ids to ${action}, as \`list\` shows them, or --all.`);
  const unseen = new Set(ids);
  let count = 0;
  await forEachLetter(loadConfig(file), async (letter) => {
    if (!all && !unseen.delete(letter.id)) return;
    await letter[action]();
    count++;
  });
  print(`${action === 'replay' ? 'Replayed' : 'Dropped'} ${count} dead letter${count === 1 ? '' : 's'}.`);
  if (unseen.size > 0) {
    throw new HeadgateError(
      'HEADGATE_NO_LETTER',
      `No dead letter is named ${[...unseen].join(', ')}. List them again.`,
    );
  }
}
