// How figures are written, in reports and on the live page alike.

/**
 * Three significant digits, but never fewer than the whole part has.
 * @param {number} value
 */
export function amount(value) {
  const digits = Math.abs(value) >= 100 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 };
  return value.toLocaleString('en-US', digits);
}

/** @param {number} perSecond */
export const rate = (perSecond) => `${amount(perSecond)}/s`;

/**
 * Never rounds to 0% or 100% a share that is neither.
 * @param {number} share
 */
export function percent(share) {
  if (share > 0 && share < 0.001) return '<0.1%';
  if (share > 0.99 && share < 1) return '>99%';
  return `${(share * 100).toLocaleString('en-US', { maximumFractionDigits: Math.abs(share) < 0.1 ? 1 : 0 })}%`;
}

/**
 * @param {number} count
 * @param {string} noun
 */
export const counted = (count, noun) => `${amount(count)} ${noun}${count === 1 ? '' : 's'}`;

/**
 * What follows a rule's limit to say whose it is: ` per user, ip`, or nothing.
 * @param {string[]} per
 */
export const perText = (per) => (per.length > 0 ? ` per ${per.join(', ')}` : '');

/** The signals that are a share of a whole. */
export const SHARE_SIGNALS = ['cpu', 'memory', 'pressure', 'throttling', 'eventLoop'];

/**
 * @param {string} signal
 * @param {number} value
 */
export const reading = (signal, value) => (SHARE_SIGNALS.includes(signal) ? percent(value) : amount(value));
