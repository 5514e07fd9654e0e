// The dominator tree of a heap: each block is below the one that retains it.
"use strict";

/** @typedef {Branch & {label: string, count: number, children: Block[]}} Block */

/** @param {number} bytes @returns {string} */
function sizeText(bytes) {
  const power = bytes >= 2 ** 30 ? 3 : bytes >= 2 ** 20 ? 2 : 1;
  return `${(bytes / 1024 ** power).toFixed(1)} ${" KMG"[power]}iB`;
}

/** The index of its colour in the legend. @param {string} label @returns {number} */
function blockKind(label) {
  if (label.endsWith("[]")) return 3;
  if (label.startsWith("class ")) return 2;
  return /^(javax?|jdk|sun)\./.test(label) ? 1 : 0;
}

/** @type {Block[]} */
const blocks = [];
for (const [above, label, count, weight] of JSON.parse(document.querySelector(".data").textContent)) {
  const parent = blocks[above] ?? null;
  blocks.push({ label, count, weight, parent, kind: parent ? blockKind(label) : 3, children: [] });
  parent?.children.push(blocks.at(-1));
}
for (const block of blocks) block.children.sort((a, b) => b.weight - a.weight);

/** @param {Block} block @returns {string} */
const blockName = ({ count, label }) => count > 1 ? `${count.toLocaleString("en")} ${label}` : label;

drawIcicle(document.querySelector(".graph"), {
  childrenOf: block => block.children,
  name: blockName,
  label: (block, letters) =>
    `${letters < 60 ? withoutPackages(blockName(block)) : blockName(block)}, ${sizeText(block.weight)}`,
  amount: bytes => `retained: ${sizeText(bytes)} (${(100 * bytes / blocks[0].weight).toFixed(1)}%)`,
}, blocks[0]);
