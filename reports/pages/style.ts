export const STYLE = `
:root {
  color-scheme: light dark;
  --page: #f5f6f8; --card: #fff; --ink: #1b2330; --soft: #5b6575; --line: #e1e5eb;
  --blue: #1f66d0; --green: #12805c; --amber: #b25e00; --red: #c62f3b; --violet: #7a4fc9;
}
@media screen and (prefers-color-scheme: dark) {
  :root:not(.printing) {
    --page: #12161c; --card: #1b212a; --ink: #e6eaf0; --soft: #9aa5b5; --line: #2e3744;
    --blue: #6ca8ff; --green: #45c79a; --amber: #f0a848; --red: #ff7b84; --violet: #b999f7;
  }
}
* { box-sizing: border-box; }
body { margin: 0; background: var(--page); color: var(--ink); font: 14px/1.5 system-ui, sans-serif; }
main { max-width: 1180px; margin: 0 auto; padding: 20px 16px 48px; }
header { display: flex; flex-wrap: wrap; align-items: baseline; gap: 0 14px; }
h1 { margin: 0; font-size: 20px; }
h2 { margin: 0; font-size: 16px; overflow-wrap: anywhere; }
h3, figcaption { margin: 0 0 4px; font-size: 13px; font-weight: 600; }
p { margin: 0; overflow-wrap: anywhere; }
.soft, dt, th { color: var(--soft); }
section, .lead, .warning { margin-top: 14px; padding: 14px 16px; border: 1px solid var(--line); border-radius: 8px;
  background: var(--card); min-width: 0; }
section > * + * { margin-top: 12px; }
section > h2 + p { margin-top: 2px; }
.lead { font-size: 17px; border-left: 5px solid var(--soft); }
.lead.good { border-left-color: var(--green); }
.lead.bad { border-left-color: var(--red); }
.lead.doubt, .warning { border-left: 5px solid var(--amber); }
.warning { padding: 8px 16px; }
td.bad, dd.bad { color: var(--red); font-weight: 600; }
.grid { display: grid; gap: 14px; grid-template-columns: repeat(auto-fit, minmax(min(100%, 340px), 1fr)); }
.grid > * { min-width: 0; }
dl { margin-bottom: 0; display: grid; grid-template-columns: max-content 1fr; gap: 2px 18px; }
dd { margin: 0; }
dl.figures { display: flex; flex-wrap: wrap; gap: 4px 28px; }
dl.figures dd { font-size: 19px; font-variant-numeric: tabular-nums; }
figure { margin: 0; }
.scroll { overflow-x: auto; }
table { width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: 4px 18px 4px 0; border-bottom: 1px solid var(--line); text-align: left; vertical-align: top;
  white-space: pre; }
th { font-weight: 500; }
td { unicode-bidi: isolate; }
td:last-child { white-space: pre-wrap; overflow-wrap: anywhere; min-width: 8em; }
tbody tr:last-child td { border-bottom: 0; }
.uplot { font-family: inherit; }
.u-legend { width: auto; font-size: 12px; }
.u-legend th, .u-legend td { border: 0; min-width: 0; padding: 2px 4px; }
.u-legend .u-marker { height: 0; border-bottom-width: 0 !important; }
.u-legend.u-inline.u-live th::after { content: none; }
.u-select { background: #8883; }
@media print {
  body { background: none; }
  section { break-inside: avoid; }
  .uplot, .u-wrap, .uplot canvas { width: 100% !important; height: auto !important; }
  .u-under, .u-over, .u-axis, .u-value, .u-series:first-child { display: none !important; }
}
`;
