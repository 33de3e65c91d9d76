// The page's style and script. Its security policy admits these two, by their hashes, and no more.

export const style = `
:root { color-scheme: light dark; --ink: #1c2330; --faint: #5d6779; --paper: #fff; --panel: #f3f5f8;
  --rule: #cdd3dd; --access: #e3ecfb; --wait: #2a62c4; --racing: #c4281c; --missing: #a15c00; }
@media (prefers-color-scheme: dark) {
  :root { --ink: #e4e8ef; --faint: #9aa4b5; --paper: #14181f; --panel: #1d232d; --rule: #39424f;
    --access: #22334f; --wait: #7aa9f7; --racing: #ff8074; --missing: #f0b04e; }
}
body { margin: 0 auto; padding: 16px 24px; max-width: 1400px; color: var(--ink);
  background: var(--paper); font: 15px/1.45 system-ui, sans-serif; overflow-wrap: anywhere; }
h1 { font-size: 22px; margin: 0 0 4px; }
h2 { font-size: 17px; margin: 0 0 8px; color: var(--racing); }
section { margin-top: 16px; padding-top: 16px; border-top: 1px solid var(--rule); }
a { color: var(--wait); }
p { margin: 4px 0; }
.note { color: var(--faint); }
.problem { color: var(--missing); font-weight: 600; }
dl { display: grid; grid-template-columns: max-content 1fr; gap: 2px 12px; margin: 0 0 12px; }
dt { color: var(--faint); }
dd { margin: 0; }
summary { cursor: pointer; }
code { font: 12px ui-monospace, monospace; }
pre { margin: 0; font: 12px/1.5 ui-monospace, monospace; white-space: pre-wrap; }
.picture { display: flex; flex-wrap: wrap; gap: 16px; align-items: flex-start; }
.scroll { overflow-x: auto; max-width: 100%; }
.details { flex: 1 1 300px; position: sticky; top: 16px; box-sizing: border-box; padding: 12px;
  max-height: 90vh; overflow: auto; border-radius: 6px; background: var(--panel); }
.markers { position: absolute; width: 0; height: 0; }
svg text { fill: var(--ink); font: 12px ui-monospace, monospace; text-anchor: middle;
  dominant-baseline: central; }
svg .line { fill: var(--faint); text-anchor: end; }
svg .source { fill: var(--racing); stroke: var(--paper); stroke-width: 6; paint-order: stroke; }
.lane text { font: 600 14px system-ui, sans-serif; }
.lane line { stroke: var(--rule); stroke-width: 2; }
.gap rect { fill: var(--panel); }
.gap text { fill: var(--faint); }
.box { cursor: pointer; outline: none; }
.box rect { fill: var(--paper); stroke: var(--wait); }
.box.access rect { fill: var(--access); stroke: var(--rule); }
.box.racing rect { fill: var(--racing); stroke: var(--racing); }
.box.racing text { fill: var(--paper); font-weight: 700; }
.box.missing rect { stroke: var(--missing); stroke-dasharray: 4 3; stroke-width: 1.5; }
.box.missing text { fill: var(--missing); font-weight: 700; }
.box:hover rect, .box:focus rect { stroke: var(--ink); stroke-width: 2; }
.arrow { fill: none; stroke: var(--wait); stroke-width: 1.5; }
.arrow.racing { stroke: var(--racing); stroke-width: 2.5; }
.arrow.missing { stroke: var(--missing); stroke-dasharray: 5 4; stroke-width: 2; }
#wait { fill: var(--wait); }
#racing { fill: var(--racing); }
#missing { fill: var(--missing); }
`;

export const script = `
for (const box of document.querySelectorAll('.box')) {
  const show = () => {
    box.closest('.picture').querySelector('.details').textContent = box.dataset.details;
  };
  box.addEventListener('click', show);
  box.addEventListener('focus', show);
}
`;
