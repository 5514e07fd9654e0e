"use strict";
// Names come from the process that was dumped: they reach the page only as text nodes.

const KIND = { program: 0, library: 1, native: 2, jvm: 3, kernel: 4 }; // As in flames.h.
const FLAME = {
  row: 19, characterWidth: 7.5, maxWidth: 1400, maxRows: 160,
  minShare: 0.001, maxBoxes: 20000, maxCycle: 32,
};
const BOX = { width: 250, height: 42, gapX: 44, gapY: 24, margin: 14, characters: 32 };
const MAX_DIAGRAMS = 40, MAX_DIAGRAM_NODES = 60, MAX_OPENED = 12;

const plural = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const clip = (text, length) => text.length > length ? text.slice(0, length - 1) + "…" : text;
const withoutPackages = text => text.replace(/(?<![\w$.])(?:[a-z_]\w*\.)+(?=[A-Z$])/g, "");
const template = id => document.getElementById(id).content.cloneNode(true);

function addSvg(parent, tag, attributes = {}, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return parent.appendChild(element);
}

// ---- The flame graph

// The length of the run of frames that the stack ends with twice, or 0.
function repeatedTail(stack) {
  const end = stack.length - 1;
  for (let length = 1; length <= Math.min(FLAME.maxCycle, stack.length / 2); length++) {
    let same = 0;
    while (same < length && stack[end - same] === stack[end - same - length]) same++;
    if (same === length) return length;
  }
  return 0;
}

function shownStack(process, group, settings) {
  const own = group.path.filter(label => ![KIND.jvm, KIND.kernel].includes(process.kinds[label]));
  const stack = [];
  // A thread of the JVM itself has nothing else to show.
  for (const label of settings.runtime || !own.length ? group.path : own) {
    stack.push(label);
    if (settings.fold) stack.length -= repeatedTail(stack);
  }
  return stack;
}

// A node's children are made when it is first drawn, so a deep stack costs only what is seen.
function childrenOf(process, node) {
  if (node.children) return node.children;
  const byLabel = new Map();
  for (const entry of node.entries) {
    const label = entry.stack[node.depth];
    if (label === undefined) continue;
    if (!byLabel.has(label)) {
      byLabel.set(label, {
        name: process.labels[label], kind: process.kinds[label],
        parent: node, depth: node.depth + 1, count: 0, entries: [],
      });
    }
    byLabel.get(label).entries.push(entry);
    byLabel.get(label).count += entry.count;
  }
  return node.children = [...byLabel.values()].sort((a, b) => b.count - a.count);
}

// A narrow box drops the package, then the class or module.
function fittingName({ name, kind }, room) {
  const java = kind <= KIND.library, bare = name.replace(/\(.*/, "");
  const last = bare.slice(bare.lastIndexOf(java ? "." : "`") + 1);
  const choices = [name, java ? withoutPackages(bare) : bare];
  return room < 3 ? "" : choices.find(choice => choice.length < room) ?? last;
}

function flameBox(node, { row, left, share }, query, zoom) {
  const box = document.createElement("div");
  const matches = query && node.parent && node.name.toLowerCase().includes(query);
  box.className = `k${node.kind}${matches ? " match" : ""}`;
  box.style.cssText = `top:${row * FLAME.row}px;left:${left * 100}%;width:${share * 100}%`;
  box.textContent = fittingName(node, share * Math.min(innerWidth, FLAME.maxWidth) / FLAME.characterWidth);
  box.title = `${node.name}\n${plural(node.count, "thread")}`;
  box.onclick = () => zoom(node);
  return box;
}

function drawFlames(process, root, focus) {
  const zoom = node => drawFlames(process, root, node === focus ? node.parent ?? root : node);
  const whole = { left: 0, share: 1 };
  const boxes = focus === root ? [] : [flameBox(root, { row: 0, ...whole }, "", zoom)];
  const queue = [{ node: focus, row: boxes.length, ...whole }];
  let rows = 0;
  for (const place of queue) {
    boxes.push(flameBox(place.node, place, process.query, zoom));
    rows = place.row + 1;
    const children = childrenOf(process, place.node);
    if (children.length && (rows >= FLAME.maxRows || queue.length >= FLAME.maxBoxes)) {
      boxes.at(-1).textContent = "… click for deeper frames";
      continue;
    }
    let left = place.left;
    for (const node of children) {
      const share = node.count / focus.count;
      if (share >= FLAME.minShare) queue.push({ node, row: rows, left, share });
      left += share;
    }
  }
  const graph = process.article.querySelector(".graph");
  graph.replaceChildren(...boxes);
  graph.style.height = `${rows * FLAME.row + 1}px`;
}

function buildFlames(process) {
  const settings = {};
  for (const input of process.article.querySelectorAll(".flames input")) {
    settings[input.name] = input.checked;
  }
  const entries = process.groups
    .filter(group => !group.element.hidden && (settings.idle || !group.idle))
    .map(group => ({ stack: shownStack(process, group, settings), count: group.count }))
    .filter(entry => entry.stack.length);
  const count = entries.reduce((sum, entry) => sum + entry.count, 0);
  const root = { name: plural(count, "thread"), kind: KIND.jvm, depth: 0, count, entries };
  drawFlames(process, root, root);
}

// ---- Who waits for whom

// Each diagram grows from an owner that waits for nothing, or from the members of a deadlock.
function findDiagrams(groups) {
  const unknownOwners = new Map(), seen = new Set(), cycles = [], owners = new Set();
  for (const group of groups.filter(each => each.wait)) {
    const { lock, owner, holder } = group.wait;
    if (owner === null && !unknownOwners.has(lock)) {
      unknownOwners.set(lock, { name: holder, count: 1, waiters: [] });
    }
    group.owner = groups[owner] ?? unknownOwners.get(lock);
    group.owner.waiters.push(group);
    if (!group.owner.wait) owners.add(group.owner);
  }
  for (const start of groups) {
    const path = [];
    let group = start;
    for (; group?.wait && !seen.has(group); group = group.owner) {
      seen.add(group);
      path.push(group);
    }
    if (path.includes(group)) cycles.push(path.slice(path.indexOf(group)));
  }
  return [...cycles, ...[...owners].map(owner => [owner])];
}

// Owners are in column 0, at the right; a thread's waiters stand to its left.
function layOut(roots) {
  const places = new Map(roots.slice(0, MAX_DIAGRAM_NODES).map(root => [root, null]));
  let rows = 0;
  const place = (group, column) => {
    const row = rows;
    places.set(group, { column, row });
    for (const waiter of group.waiters) {
      if (!places.has(waiter) && places.size < MAX_DIAGRAM_NODES) place(waiter, column + 1);
    }
    rows = Math.max(rows, row + 1);
  };
  for (const root of [...places.keys()]) place(root, 0);
  const columns = Math.max(...[...places.values()].map(each => each.column)) + 1;
  for (const each of places.values()) {
    each.x = BOX.margin + (columns - 1 - each.column) * (BOX.width + BOX.gapX);
    each.y = BOX.margin + each.row * (BOX.height + BOX.gapY);
  }
  return { places, rows, columns };
}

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

function drawThread(svg, group, { x, y }) {
  const role = group.wait?.deadlocked ? "cycle" : group.wait || !group.element ? "" : "owner";
  const name = group.count > 1 ? `${group.count} like ${group.name}` : group.name;
  const detail = group.wait ? `wants ${group.wait.lock}` : group.element ? "holds the lock" : "";
  const short = withoutPackages(detail).replace(/ <0x\w+>$|\$(Nonf|F)airSync/g, "");
  const node = group.node = addSvg(svg, "g", { class: role });
  addSvg(node, "title", {}, `${name}\n${detail}`);
  addSvg(node, "rect", { x, y, width: BOX.width, height: BOX.height });
  addSvg(node, "text", { x: x + 9, y: y + 17 }, clip(name, BOX.characters));
  addSvg(node, "text", { x: x + 9, y: y + 33 }, clip(short, BOX.characters + 3));
  if (!group.element) return;
  node.onclick = () => {
    group.element.open = true;
    group.element.scrollIntoView();
  };
}

function drawDiagram(parent, roots) {
  const { places, rows, columns } = layOut(roots);
  const svg = addSvg(parent, "svg", {
    width: 2 * BOX.margin + columns * (BOX.width + BOX.gapX) - (roots[0].wait ? 20 : BOX.gapX),
    height: 2 * BOX.margin + rows * (BOX.height + BOX.gapY) - BOX.gapY,
  });
  for (const [group, place] of places) {
    drawThread(svg, group, place);
    if (!places.has(group.owner)) continue;
    addSvg(svg, "path", {
      class: group.wait.deadlocked ? "cycle" : "", d: arrowPath(place, places.get(group.owner)),
    });
  }
}

function drawWaits(process) {
  const parent = process.article.querySelector(".diagrams");
  const diagrams = findDiagrams(process.groups);
  diagrams.slice(0, MAX_DIAGRAMS).forEach(roots => drawDiagram(parent, roots));
  const omitted = process.groups.filter(group => group.wait && !group.node)
    .reduce((sum, group) => sum + group.count, 0);
  if (!diagrams.length) parent.replaceWith("No thread waits for a lock.");
  if (omitted) parent.after(`Not drawn, but listed below: ${plural(omitted, "thread")}.`);
}

// ---- Search

function highlight(elements, query) {
  const found = new Highlight();
  for (const element of elements) {
    const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
    for (let node; (node = walker.nextNode());) {
      const at = node.data.toLowerCase().indexOf(query);
      if (at < 0) continue;
      found.add(new StaticRange(
        { startContainer: node, startOffset: at, endContainer: node, endOffset: at + query.length }));
    }
  }
  CSS.highlights.set("match", found);
}

function search(processes, text) {
  const query = text.trim().toLowerCase(), opened = [];
  let matching = 0, total = 0;
  for (const process of processes) {
    process.query = query;
    process.article.classList.toggle("searching", Boolean(query));
    for (const group of process.groups) {
      if (query) group.text ??= group.element.textContent.toLowerCase();
      const matches = !query || group.text.includes(query);
      group.element.hidden = !matches;
      group.element.open = Boolean(query) && matches && opened.length < MAX_OPENED;
      if (group.element.open) opened.push(group.element);
      matching += matches ? group.count : 0;
      total += group.count;
    }
    buildFlames(process);
  }
  if (window.Highlight) highlight(opened, query);
  document.getElementById("matches").value =
    query ? `in the stacks of ${matching} of ${plural(total, "thread")}` : plural(total, "thread");
}

// ---- Start

function loadProcess(article) {
  const process = { article, ...JSON.parse(article.querySelector(".data").textContent) };
  const threads = article.querySelector(".threads");
  threads.querySelectorAll("details").forEach((element, index) => {
    const group = process.groups[index];
    const path = group.path ? group.path.split(" ").map(Number) : [];
    Object.assign(group, { element, path, waiters: [] });
  });
  threads.before(template("graphs"));
  threads.querySelector("h2").append(template("toggles"));
  for (const button of threads.querySelectorAll("h2 button")) {
    button.onclick = () => process.groups.forEach(g => g.element.open = button.name === "open");
  }
  const flames = article.querySelector(".flames");
  flames.querySelector("[name=runtime]").checked = !process.kinds.some(k => k <= KIND.library);
  flames.onchange = () => buildFlames(process);
  drawWaits(process);
  return process;
}

function start() {
  const processes = [...document.querySelectorAll("article")].map(loadProcess);
  const input = document.getElementById("search");
  input.value = new URLSearchParams(location.hash.slice(1)).get("search") ?? "";
  input.oninput = () => search(processes, input.value);
  document.onkeydown = event => {
    if (event.key !== "/" || event.target === input) return;
    event.preventDefault();
    input.focus();
  };
  search(processes, input.value);
}

start();
