// The diagrams of who waits for whom.
"use strict";

/**
 * @typedef {object} Party Threads that wait alike, a thread that is waited for, or the lack of one.
 * @property {string} name
 * @property {number} count
 * @property {?string} thread The key of the first.
 * @property {{lock: string, owner: number, deadlocked: boolean}} [wait] `owner` is an index.
 * @property {Party} [owner]
 * @property {Party[]} waiters
 *
 * @typedef {{column: number, row: number, x: number, y: number}} Spot
 */

const BOX = { width: 250, height: 42, gapX: 44, gapY: 24, margin: 14, letters: 32 };
const MAX_DIAGRAMS = 40, MAX_DIAGRAM_NODES = 60;

/** Names often differ only at their ends. @param {string} text @param {number} length @returns {string} */
function clip(text, length) {
  const head = Math.floor(length * 0.4);
  return text.length > length ? `${text.slice(0, head)}…${text.slice(head + 1 - length)}` : text;
}

/** @param {Element} parent @param {string} tag @param {object} attributes @param {string} text @returns {Element} */
function addSvg(parent, tag, attributes = {}, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return parent.appendChild(element);
}

/**
 * Each diagram grows from the members of a deadlock, or from a party that waits for nothing.
 * @param {Party[]} parties @returns {Party[][]}
 */
function findDiagrams(parties) {
  const seen = new Set(), cycles = [];
  parties.forEach(party => party.waiters = []);
  for (const party of parties.filter(each => each.wait)) {
    party.owner = parties[party.wait.owner];
    party.owner.waiters.push(party);
  }
  for (let party of parties) {
    const path = [];
    for (; party.wait && !seen.has(party); party = party.owner) {
      seen.add(party);
      path.push(party);
    }
    if (path.includes(party)) cycles.push(path.slice(path.indexOf(party)));
  }
  return [...cycles, ...parties.filter(party => !party.wait).map(party => [party])];
}

/**
 * Owners are in column 0, at the right; a thread's waiters stand to its left.
 * @param {Party[]} roots @returns {{spots: Map<Party, Spot>, rows: number, columns: number}}
 */
function layOut(roots) {
  const spots = new Map(roots.slice(0, MAX_DIAGRAM_NODES).map(root => [root, null]));
  let rows = 0;
  /** @param {Party} party @param {number} column */
  const place = (party, column) => {
    const row = rows;
    spots.set(party, { column, row });
    for (const waiter of party.waiters) {
      if (!spots.has(waiter) && spots.size < MAX_DIAGRAM_NODES) place(waiter, column + 1);
    }
    rows = Math.max(rows, row + 1);
  };
  for (const root of [...spots.keys()]) place(root, 0);
  const columns = Math.max(...[...spots.values()].map(each => each.column)) + 1;
  for (const each of spots.values()) {
    each.x = BOX.margin + (columns - 1 - each.column) * (BOX.width + BOX.gapX);
    each.y = BOX.margin + each.row * (BOX.height + BOX.gapY);
  }
  return { spots, rows, columns };
}

/** @param {Spot} from @param {Spot} to @returns {string} */
function arrowPath(from, to) {
  const right = from.x + BOX.width, start = from.y + BOX.height / 2, end = to.y + BOX.height / 2;
  if (from.column !== to.column) {
    const bend = right + BOX.gapX / 2;
    return `M${right} ${start}C${bend} ${start} ${bend} ${end} ${to.x - 8} ${end}h6` +
      "m-6 -4l6 4l-6 4";
  }
  if (from.row < to.row) {
    return `M${from.x + BOX.width / 2} ${from.y + BOX.height}V${to.y - 2}m-4 -6l4 6l4 -6`;
  }
  return `M${right} ${start + 8}h24V${end - 8}h-22m6 -4l-6 4l6 4`;
}

/** @param {Process} process @param {Element} svg @param {Party} party @param {Spot} spot */
function drawParty(process, svg, party, { x, y }) {
  const role = party.wait?.deadlocked ? "cycle" : party.wait || !party.thread ? "" : "owner";
  const name = party.count > 1 ? `${party.count} like ${party.name}` : party.name;
  const detail = party.wait ? `wants ${party.wait.lock}` : party.thread ? "is waited for" : "";
  const short = withoutPackages(detail).replace(/ <0x\w+>$|\$(Nonf|F)airSync/g, "");
  const link = process.byKey.has(party.thread) ? { href: threadAddress(process, party.thread) } : {};
  const node = addSvg(svg, "a", { class: role, tabindex: 0, ...link });
  addSvg(node, "title", {}, `${name}\n${detail}`);
  addSvg(node, "rect", { x, y, width: BOX.width, height: BOX.height });
  addSvg(node, "text", { x: x + 9, y: y + (short ? 17 : 25) }, clip(name, BOX.letters));
  addSvg(node, "text", { x: x + 9, y: y + 33 }, clip(short, BOX.letters + 3));
  party.isDrawn = true;
}

/** @param {Process} process @param {Element} parent @param {Party[]} roots */
function drawDiagram(process, parent, roots) {
  const { spots, rows, columns } = layOut(roots);
  const svg = addSvg(parent, "svg", {
    width: 2 * BOX.margin + columns * (BOX.width + BOX.gapX) - (roots[0].wait ? 20 : BOX.gapX),
    height: 2 * BOX.margin + rows * (BOX.height + BOX.gapY) - BOX.gapY,
  });
  for (const [party, spot] of spots) {
    drawParty(process, svg, party, spot);
    if (!spots.has(party.owner)) continue;
    addSvg(svg, "path", {
      class: party.wait.deadlocked ? "cycle" : "", d: arrowPath(spot, spots.get(party.owner)),
    });
  }
}

/** @param {Process} process @param {Party[]} parties */
function drawWaits(process, parties) {
  const parent = process.article.querySelector(".diagrams");
  findDiagrams(parties).slice(0, MAX_DIAGRAMS).forEach(roots => drawDiagram(process, parent, roots));
  const omitted = parties.filter(party => party.wait && !party.isDrawn)
    .reduce((sum, party) => sum + party.count, 0);
  if (omitted) parent.after(`Not drawn, for lack of room: ${plural(omitted, "thread")}.`);
  parent.parentNode.hidden = !parties.length;
}
