// Small line charts as one SVG, on a white card so that they read on light and dark pages alike.

export const COLOURS = { blue: '#1f6feb', orange: '#d9730d', green: '#1a7f37', red: '#cf222e', grey: '#8c959f' };

const MARGIN = { left: 48, right: 14, top: 44, bottom: 26 };
const round = (value) => Math.round(value * 10) / 10;

function text(x, y, words, attributes = '') {
  const escaped = String(words).replaceAll('&', '&amp;').replaceAll('<', '&lt;');
  return `<text x="${round(x)}" y="${round(y)}" ${attributes}>${escaped}</text>`;
}

/** `{ title, most, unit?, seconds, marks?: [[second, label]], series: [{ name, colour, dashed?, points }] }` */
function panel({ title, most, unit = '', seconds, marks = [], series }, width, height) {
  const x = (second) => round(MARGIN.left + (second / seconds) * (width - MARGIN.left - MARGIN.right));
  const y = (value) => round(MARGIN.top + (1 - Math.min(1, value / most)) * (height - MARGIN.top - MARGIN.bottom));
  const parts = [text(MARGIN.left, 16, title, 'font-weight="600" font-size="13" fill="#1f2328"')];
  for (const value of [0, most / 2, most]) {
    parts.push(`<path d="M${x(0)} ${y(value)}H${x(seconds)}" stroke="#e4e8ec"/>`);
    parts.push(text(MARGIN.left - 5, y(value) + 4, `${round(value)}${unit}`, 'text-anchor="end"'));
  }
  for (const [second, label] of marks) {
    parts.push(`<path d="M${x(second)} ${y(most)}V${y(0) + 14}" stroke="#d0d7de"/>`);
    parts.push(text(x(second) + 4, y(0) + 14, label));
  }
  let legendX = MARGIN.left;
  for (const { name, colour, dashed, points } of series) {
    const stroke = `fill="none" stroke="${colour}" stroke-width="1.8" ${dashed ? 'stroke-dasharray="4 3"' : ''}`;
    const line = points.map(([second, value]) => `${x(second)},${y(value)}`).join(' ');
    parts.push(`<polyline points="${line}" stroke-linejoin="round" ${stroke}/>`);
    parts.push(`<path d="M${legendX} 29h16" ${stroke}/>`, text(legendX + 20, 33, name));
    legendX += 34 + name.length * 6;
  }
  return parts.join('\n');
}

export function chart({ description, columns, panelWidth, panelHeight }, panels) {
  const [width, height] = [columns * panelWidth, Math.ceil(panels.length / columns) * panelHeight + 12];
  const groups = panels.map((spec, index) => {
    const at = `${(index % columns) * panelWidth} ${Math.floor(index / columns) * panelHeight + 8}`;
    return `<g transform="translate(${at})">\n${panel(spec, panelWidth, panelHeight)}\n</g>`;
  });
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${width} ${height}" width="${width}" role="img" font-family="system-ui, sans-serif" font-size="11" fill="#59636e">`,
    `<title>${description}</title>`,
    `<rect width="${width}" height="${height}" rx="6" fill="#fff"/>`,
    ...groups,
    '</svg>\n',
  ].join('\n');
}
