// The flame graph of a process's threads.
"use strict";

/**
 * @typedef {{stack: number[], weight: number, notable: boolean}} Entry
 * @typedef {Branch & {name: string, depth: number, entries: Entry[], children?: Frame[]}} Frame
 * @typedef {{labels: string[], kinds: number[], groups: {path: string, idle: boolean}[]}} Stacks
 */

const KIND = { program: 0, library: 1, native: 2, jvm: 3, kernel: 4 }; // As in flames.h.
const MAX_CYCLE = 32;

/** The length of the run of frames that it ends with twice, or 0. @param {number[]} stack @returns {number} */
function repeatedTail(stack) {
  const end = stack.length - 1;
  for (let length = 1; length <= Math.min(MAX_CYCLE, stack.length / 2); length++) {
    let same = 0;
    while (same < length && stack[end - same] === stack[end - same - length]) same++;
    if (same === length) return length;
  }
  return 0;
}

/** @param {Stacks} data @param {string} path @param {Record<string, boolean>} settings @returns {number[]} */
function shownStack(data, path, settings) {
  const all = path ? path.split(" ").map(Number) : [], stack = [];
  const own = all.filter(label => ![KIND.jvm, KIND.kernel].includes(data.kinds[label]));
  // A thread of the JVM itself has nothing else to show.
  for (const label of settings.runtime || !own.length ? all : own) {
    stack.push(label);
    if (settings.fold) stack.length -= repeatedTail(stack);
  }
  return stack;
}

/**
 * They are made when the frame is first drawn, so a deep stack costs only what is seen.
 * @param {Stacks} data @param {Frame} node @returns {Frame[]}
 */
function calleesOf(data, node) {
  if (node.children) return node.children;
  const byLabel = new Map();
  for (const entry of node.entries) {
    const label = entry.stack[node.depth];
    if (label === undefined) continue;
    if (!byLabel.has(label)) {
      byLabel.set(label, {
        name: data.labels[label], kind: data.kinds[label],
        parent: node, depth: node.depth + 1, weight: 0, entries: [],
      });
    }
    const callee = byLabel.get(label);
    callee.entries.push(entry);
    callee.weight += entry.weight;
    callee.notable ||= entry.notable;
  }
  return node.children = [...byLabel.values()].sort((a, b) => b.weight - a.weight);
}

/** A narrow box drops the package, then the class or module. @param {Frame} node @param {number} letters @returns {string} */
function fittingName({ name, kind }, letters) {
  const java = kind <= KIND.library, bare = name.replace(/\(.*/, "");
  const last = bare.slice(bare.lastIndexOf(java ? "." : "`") + 1);
  return [name, java ? withoutPackages(bare) : bare].find(choice => choice.length < letters) ?? last;
}

/** @param {Process} process @param {Stacks} data */
function drawFlames({ article, groups, byKey }, data) {
  const settings = Object.fromEntries(
    [...article.querySelectorAll(".flames input")].map(box => [box.name, box.checked]));
  const notable = new Set(
    [...article.querySelectorAll(".card a")].map(link => byKey.get(link.dataset.thread)));
  const entries = groups.flatMap((group, index) => {
    const { path, idle } = data.groups[index], weight = group.picked.length;
    return weight && (settings.idle || !idle || query)
      ? [{ stack: shownStack(data, path, settings), weight, notable: notable.has(group) }] : [];
  });
  const weight = totalWeight(entries);
  drawIcicle(article.querySelector(".graph"), {
    childrenOf: node => calleesOf(data, node),
    name: node => node.name,
    label: fittingName,
    amount: count => plural(count, "thread"),
    matches: node => node.parent !== null && isMatch(node.name),
  }, { name: plural(weight, "thread"), kind: KIND.jvm, parent: null, depth: 0, weight, entries });
}

/** @param {Process} process */
function drawGraphs(process) {
  const { article } = process, data = JSON.parse(article.querySelector(".data").textContent);
  article.querySelector(".threads").before(document.getElementById("graphs").content.cloneNode(true));
  const flames = article.querySelector(".flames");
  flames.querySelector("[name=runtime]").checked = !data.kinds.some(kind => kind <= KIND.library);
  flames.onchange = process.onSearch = () => drawFlames(process, data);
  drawWaits(process, data.waits);
}
