/** A seeded source of chance (a Weyl sequence through a 32-bit mixer). */
export function createRandom(seed) {
  let state = Math.imul(seed + 1, 0x85ebca6b);
  const uniform = () => {
    state = (state + 0x9e3779b9) | 0;
    let bits = Math.imul(state ^ (state >>> 16), 0x21f0aaad);
    bits = Math.imul(bits ^ (bits >>> 15), 0x735a2d97);
    return (((bits ^ (bits >>> 15)) >>> 0) + 0.5) / 2 ** 32;
  };
  return {
    uniform,
    exponential: () => -Math.log(uniform()),
    normal: () => Math.sqrt(-2 * Math.log(uniform())) * Math.cos(2 * Math.PI * uniform()),
    between: (least, most) => least + (most - least) * uniform(),
    /** Even on a log scale. */
    scale: (least, most) => least * (most / least) ** uniform(),
    pick: (choices) => choices[Math.floor(uniform() * choices.length)],
  };
}
