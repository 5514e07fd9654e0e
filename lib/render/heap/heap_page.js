// Draws the dominator tree as rows of blocks, each below the one that retains it.
"use strict";

/** @typedef {{label: string, count: number, bytes: number, parent: ?Block, children: Block[]}} Block */

const ROW_HEIGHT = 19;
const NARROWEST = 0.002;
const graph = document.querySelector(".graph");

/** @type {Block[]} */
const blocks = [];
for (const [above, label, count, bytes] of JSON.parse(document.querySelector(".data").textContent)) {
  const block = { label, count, bytes, parent: blocks[above] ?? null, children: [] };
  block.parent?.children.push(block);
  blocks.push(block);
}
for (const block of blocks) block.children.sort((a, b) => b.bytes - a.bytes);

/** @param {number} bytes @returns {string} */
function sizeText(bytes) {
  const power = bytes >= 2 ** 30 ? 3 : bytes >= 2 ** 20 ? 2 : 1;
  return `${(bytes / 1024 ** power).toFixed(1)} ${" KMG"[power]}iB`;
}

/** The index of its colour in the legend. @param {Block} block @returns {number} */
function kindOf({ label, parent }) {
  if (!parent || label.endsWith("[]")) return 3;
  if (label.startsWith("class ")) return 2;
  return /^(javax?|jdk|sun)\./.test(label) ? 1 : 0;
}

/** @param {Block} block @param {number} row @param {number} left @param {number} width */
function addBox(block, row, left, width) {
  const box = document.createElement("div");
  const count = block.count > 1 ? `${block.count.toLocaleString("en")} ` : "";
  const name = width < 0.3 ? block.label.replace(/(\w+\.)+/, "") : block.label;
  const share = ((100 * block.bytes) / blocks[0].bytes).toFixed(1);
  box.textContent = width < 0.02 ? "" : `${count}${name}, ${sizeText(block.bytes)}`;
  box.title = `${count}${block.label}\nretained: ${sizeText(block.bytes)} (${share}%)`;
  box.className = `k${kindOf(block)}`;
  box.style.cssText = `top:${row * ROW_HEIGHT}px;left:${100 * left}%;width:${100 * width}%`;
  box.onclick = () => zoom(block);
  graph.append(box);
}

/**
 * Returns how many rows the picture needs.
 * @param {Block} block @param {number} row @param {number} left @param {number} whole
 * @returns {number}
 */
function draw(block, row, left, whole) {
  addBox(block, row, left, block.bytes / whole);
  let rows = row + 1;
  for (const child of block.children.filter((each) => each.bytes / whole >= NARROWEST)) {
    rows = Math.max(rows, draw(child, row + 1, left, whole));
    left += child.bytes / whole;
  }
  return rows;
}

/** Gives the block the full width, below its holders. @param {Block} block */
function zoom(block) {
  const holders = [];
  for (let above = block.parent; above; above = above.parent) holders.unshift(above);
  graph.replaceChildren();
  holders.forEach((holder, row) => addBox(holder, row, 0, 1));
  graph.style.height = `${draw(block, holders.length, 0, block.bytes) * ROW_HEIGHT + 2}px`;
}

zoom(blocks[0]);
