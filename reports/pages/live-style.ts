/** What the live page adds to the shared style. Colour is kept for what needs attention. */
export const LIVE_STYLE = `
html { scrollbar-gutter: stable; }
[hidden] { display: none !important; }
#clock { margin-left: auto; font-variant-numeric: tabular-nums; white-space: nowrap; }
.plain { --tone: var(--soft); } .good { --tone: var(--green); } .bad { --tone: var(--red); } .doubt { --tone: var(--amber); } .note { --tone: var(--blue); }
.verdict { margin-top: 14px; padding: 18px 22px; border: 1px solid var(--line); border-radius: 10px; background: var(--card); }
.verdict.bad, .verdict.doubt { border-color: var(--tone); box-shadow: inset 5px 0 var(--tone); }
.state { color: var(--tone, var(--soft)); font-size: 12px; font-weight: 700; letter-spacing: 0.06em; text-transform: uppercase; }
.state::before { content: ''; display: inline-block; margin-right: 7px; border: 4.5px solid; border-radius: 50%; }
#lead { margin-top: 4px; max-width: 62ch; font-size: 23px; line-height: 1.35; font-variant-numeric: tabular-nums; }
.term { font-weight: 600; unicode-bidi: isolate; }
#findings { margin: 0; padding: 0; list-style: none; }
#findings li { display: flex; gap: 0 12px; padding-top: 6px; align-items: baseline; }
#findings li:first-child { margin-top: 14px; padding-top: 12px; border-top: 1px solid var(--line); }
#findings .state { flex: 0 0 11em; }
.steps { display: flex; flex-wrap: wrap; gap: 10px 20px; margin-top: 14px; }
.step { min-width: 0; max-width: 100%; }
.step > p { color: var(--soft); font-size: 12px; }
.command { display: flex; align-items: start; gap: 10px; padding: 5px 5px 5px 10px; border: 1px solid var(--line);
  border-radius: 6px; background: var(--page); }
code { flex: 1; font: 13px/24px ui-monospace, monospace; white-space: pre-wrap; overflow-wrap: anywhere; user-select: all; }
button, input { font: inherit; color: inherit; }
button { padding: 0; border: 0; background: none; cursor: pointer; text-align: left; }
.copy { flex: 0 0 4.6em; min-height: 24px; border-radius: 4px; background: var(--card); font-size: 12px; text-align: center; }
:focus-visible, .choice label:has(:focus-visible) { outline: 2px solid var(--blue); outline-offset: 1px; }
section { padding: 16px 22px; border-radius: 10px; }
.bar { display: flex; flex-wrap: wrap; align-items: center; gap: 8px 14px; }
.bar > h2 { margin-right: auto; }
.searching .choice { visibility: hidden; }
@media screen { #zone { display: none; } }
#search { flex: 0 1 300px; min-width: 0; padding: 4px 10px; border: 1px solid var(--soft); border-radius: 6px; background: none; }
#search::placeholder { color: var(--soft); }
#found:empty { display: none; }
.choice { display: flex; padding: 2px; border-radius: 7px; background: var(--page); }
.choice label { position: relative; padding: 3px 12px; border-radius: 5px; color: var(--soft); }
.choice label:has(:checked) { background: var(--card); color: var(--ink); box-shadow: 0 0 0 1px var(--line); }
.choice input { position: absolute; inset: 0; width: 100%; height: 100%; margin: 0; opacity: 0; cursor: pointer; }
.columns { display: grid; gap: 18px 36px; grid-template-columns: repeat(auto-fit, minmax(min(100%, 440px), 1fr)); }
.columns > * { min-width: 0; }
#who > :last-child { margin-top: 18px; }
article h3 { display: flex; gap: 12px; align-items: baseline; font-size: 15px; overflow-wrap: anywhere; }
article > .soft { height: 1.5em; overflow: hidden; white-space: nowrap; text-overflow: ellipsis; }
article dl.figures { display: grid; grid-template-columns: repeat(4, minmax(0, 150px)); gap: 4px 12px; margin: 8px 0; }
article dl.figures dd { white-space: nowrap; }
.u-legend { display: block; height: 26px; }
.rows { table-layout: fixed; }
.rows th { font-size: 12px; }
.rows th, .rows td, .rows td:last-child { min-width: 0; padding: 5px 12px 5px 0; white-space: pre-wrap; overflow-wrap: anywhere; }
.rows .number { width: 6.5em; text-align: right; white-space: nowrap; }
.rows .time { width: 13em; }
.rows .short { width: 9.5em; }
.rows .long { width: 36%; }
.rows .name { width: 24%; }
.rows .number + :not(.number) { padding-left: 16px; }
.rows .number:last-child { padding-right: 0; }
.rows td.doubt, .rows td.note { color: var(--tone); font-weight: 600; }
.rows td > .soft { font-size: 12px; }
.rows button { margin-right: 8px; max-width: 100%; min-height: 21px; white-space: pre-wrap; overflow-wrap: anywhere; }
.rows button:hover { color: var(--blue); text-decoration: underline; }
.empty { padding: 5px 0; color: var(--soft); }
#incidents p + p { margin-top: 6px; }
#live.stale { filter: grayscale(1); }
@media (max-width: 1000px) {
  .rows .long { width: 22%; }
  .rows .time { width: 11em; }
}
@media screen and (max-width: 760px) {
  main { padding: 12px 10px 32px; }
  section, .verdict { padding: 14px; }
  #about { order: 1; width: 100%; }
  #lead { font-size: 19px; }
  #findings li { display: block; }
  .step { width: 100%; }
  #search { order: 1; flex-basis: 100%; font-size: 16px; }
  article dl.figures dd { font-size: 15px; }
  .u-legend { height: 48px; }
  .rows .number { width: 5.6em; }
  .stacks thead { position: absolute; width: 1px; height: 1px; overflow: hidden; clip-path: inset(50%); }
  .stacks, .stacks tbody { display: block; }
  .stacks tbody tr { display: grid; grid-template-columns: 1fr 1fr; gap: 0 12px; padding: 8px 0; border-bottom: 1px solid var(--line); }
  .rows.stacks tbody td:is(td, .number) { width: auto; padding: 0; border: 0; text-align: left; }
  .stacks td:first-child { font-weight: 600; }
  .stacks td.long, .stacks td.time { grid-column: 1 / -1; }
  .stacks td:not(:first-child, .long, .state-cell)::before { content: attr(data-label) ' '; color: var(--soft); font-weight: 400; }
}
@media print {
  .copy, #search, .choice label:not(:has(:checked)) { display: none; }
  .rows { font-size: 12px; }
  section { break-inside: auto; }
  article, figure, tr, .columns > div { break-inside: avoid; }
  h2, h3, .bar { break-after: avoid; }
}
`;
