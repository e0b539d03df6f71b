/** People read these numbers, so a fraction stays only where it is worth more than a percent. */
export function tidy(value: number): number {
  return Math.abs(value) >= 100 ? Math.round(value) : Number(value.toPrecision(3));
}

export function figure(value: number): string {
  return String(tidy(value));
}
