// Finding a thread: the search, the links from names to stacks, and copying. The part of the address
// after "#" says what is sought, so that Back works and a view can be passed on.
"use strict";

/**
 * @typedef {object} Group Threads with one stack.
 * @property {HTMLDetailsElement} element
 * @property {string[]} roster A line for each thread: its key, a space, and its name and id.
 * @property {string[]} picked The lines of those that are sought.
 * @property {boolean} [wasOpen] Before the search opened it.
 *
 * @typedef {{article: HTMLElement, groups: Group[], byKey: Map<string, Group>}} Process
 */

const MAX_NAMES = 300, FEW_GROUPS = 12;
const input = document.getElementById("search");
/** @type {?RegExp} */
let query = null;
/** What Enter goes through. @type {HTMLElement[]} */
let hits = [];
const inView = new Set();

/** @param {string} line @returns {string} */
const keyOf = line => line.slice(0, line.indexOf(" "));
/** @param {string} line @returns {string} */
const nameOf = line => line.slice(line.indexOf(" ") + 1);
/** @param {string} text @returns {boolean} */
const isMatch = text => query !== null && text.search(query) >= 0;

/** @param {Element} parent @param {string} tag @param {object} properties @returns {HTMLElement} */
const addElement = (parent, tag, properties) =>
  parent.appendChild(Object.assign(document.createElement(tag), properties));

/** @param {Process} process @param {string} key @returns {string} */
function threadAddress(process, key) {
  return `#thread=${key}${process.index ? `&process=${process.index}` : ""}`;
}

/** URLSearchParams would make a space of "+". @returns {Record<string, string>} */
function readAddress() {
  return Object.fromEntries(location.hash.slice(1).split("&").map(part => {
    const [, name, value] = part.match(/([^=]*)=?(.*)/s);
    try {
      return [name, decodeURIComponent(value)];
    } catch {
      return [name, value];
    }
  }));
}

/** Marks the matches in what is on the screen. A match can span several text nodes. */
function highlight() {
  if (!window.Highlight) return;
  const found = new Highlight();
  for (const element of query ? inView : []) {
    const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT, node =>
      node.parentElement.hidden ? NodeFilter.FILTER_SKIP : NodeFilter.FILTER_ACCEPT);
    const nodes = [];
    while (walker.nextNode()) nodes.push(walker.currentNode);
    let index = 0, start = 0;
    /** @param {number} at @returns {[Node, number]} */
    const seek = at => {
      while (at > start + nodes[index].length) start += nodes[index++].length;
      return [nodes[index], at - start];
    };
    for (const match of nodes.map(node => node.data).join("").matchAll(query)) {
      const [startContainer, startOffset] = seek(match.index);
      const [endContainer, endOffset] = seek(match.index + match[0].length);
      found.add(new StaticRange({ startContainer, startOffset, endContainer, endOffset }));
    }
  }
  CSS.highlights.set("match", found);
}

/** Has the heading and the list of names show these members. @param {Group} group @param {string[]} picked */
function pick(group, picked) {
  const { element, roster } = group, isPart = picked.length > 0 && picked.length < roster.length;
  if (picked === group.picked) return;
  group.picked = picked;
  const first = picked.length > 1 ? `${nameOf(picked[0])} and ${picked.length - 1} more` : nameOf(picked[0] ?? "");
  element.querySelector(".picked").textContent =
    isPart ? `${first}, of ${plural(roster.length, "thread")} with this stack` : "";
  element.querySelector(".members").hidden = isPart;
  const list = element.querySelector(".names");
  const more = picked.length > MAX_NAMES ? `, and ${plural(picked.length - MAX_NAMES, "other")} that the search finds` : "";
  list.hidden = picked.length < 2;
  list.textContent = list.hidden ? "" : picked.slice(0, MAX_NAMES).map(nameOf).join(", ") + more;
}

/** @param {Group} group @returns {boolean} Whether a thread matches by its own name. */
function searchGroup(group) {
  const { element, roster } = group;
  group.text ??= element.querySelector(".condition").textContent + element.querySelector("pre").textContent;
  const named = query ? roster.filter(line => isMatch(nameOf(line))) : [];
  pick(group, !query || isMatch(group.text) ? roster : named);
  element.hidden = !group.picked.length;
  group.wasOpen ??= element.open;
  if (query) element.open = !element.hidden || group.wasOpen;
  return named.length > 0;
}

/** @param {Process[]} processes @param {string} text */
function search(processes, text) {
  const groups = processes.flatMap(process => process.groups);
  const wanted = text.trim().replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  const wereMany = groups.filter(group => group.element.open && group.wasOpen === false).length > FEW_GROUPS;
  query = wanted ? new RegExp(wanted, "gi") : null;
  const named = new Set(groups.filter(searchGroup));
  for (const group of query ? [] : groups) {
    if (wereMany) group.element.open = group.wasOpen;
    group.wasOpen = undefined;
  }
  const cards = [...document.querySelectorAll(".card")]
    .filter(card => card.classList.toggle("match", isMatch(card.textContent)));
  const others = groups.filter(group => query && !group.element.hidden && !named.has(group));
  hits = [...[...named].map(group => group.element), ...cards, ...others.map(group => group.element)];
  /** @param {"picked" | "roster"} list @returns {number} */
  const count = list => groups.reduce((sum, group) => sum + group[list].length, 0);
  document.getElementById("matches").value = (query ? `${count("picked").toLocaleString("en")} of ` : "") +
    plural(count("roster"), "thread") + (cards.length ? `, ${plural(cards.length, "finding")}` : "");
  processes.forEach(process => process.onSearch?.());
  highlight();
}

/** @param {HTMLElement} [element] */
function show(element) {
  document.querySelector(".current")?.classList.remove("current");
  element?.classList.add("current");
  element?.scrollIntoView();
}

/** @param {Process[]} processes */
function followAddress(processes) {
  const address = readAddress(), kept = document.querySelector(".current");
  input.value = address.search ?? "";
  search(processes, input.value);
  const group = processes[address.process ?? 0]?.byKey.get(address.thread);
  if (group) {
    pick(group, group.roster.filter(line => keyOf(line) === address.thread));
    group.element.open = true;
    group.element.querySelector("summary").focus({ preventScroll: true });
  }
  if (group || query) show(group?.element ?? hits[0]);
  else kept?.classList.remove("current");
}

/** The Clipboard API is closed to a page that is served without TLS. @param {Element} parent @param {() => string} text */
function addCopyButton(parent, text) {
  const button = addElement(parent, "button", { className: "copy", ariaLabel: "Copy" });
  button.onclick = event => {
    event.preventDefault();
    document.addEventListener("copy", copy => {
      copy.clipboardData.setData("text/plain", text());
      copy.preventDefault();
    }, { once: true });
    button.classList.toggle("done", document.execCommand("copy"));
  };
  button.onblur = () => button.classList.remove("done");
}

/** @param {HTMLDetailsElement} element @returns {Group} */
function loadGroup(element) {
  const rosterElement = element.querySelector(".roster"), heading = element.querySelector("summary");
  const group = { element, roster: rosterElement.textContent.trimEnd().split("\n") };
  rosterElement.replaceWith(Object.assign(document.createElement("p"), { className: "names" }));
  heading.prepend(Object.assign(document.createElement("span"), { className: "picked name" }));
  addCopyButton(heading, () => `${heading.innerText.trim()}\n${element.querySelector("pre").textContent}`);
  return group;
}

/** @param {HTMLElement} article @param {number} index @returns {Process} */
function loadProcess(article, index) {
  const groups = [...article.querySelectorAll(".threads details")].map(loadGroup);
  const process = { article, index, groups, byKey: new Map() };
  for (const group of groups) group.roster.forEach(line => process.byKey.set(keyOf(line), group));
  for (const link of article.querySelectorAll("a[data-thread]")) {
    if (link.closest("summary")) continue;
    if (process.byKey.has(link.dataset.thread)) link.href = threadAddress(process, link.dataset.thread);
    else link.title = "Its stack is not on this page";
  }
  for (const card of article.querySelectorAll(".card")) addCopyButton(card, () => card.textContent);
  for (const title of article.querySelectorAll(".threads h2")) {
    for (const [textContent, open] of [["expand all", true], ["collapse all", false]]) {
      const onclick = () => title.parentNode.querySelectorAll("details").forEach(each => each.open = open);
      addElement(title, "button", { textContent, onclick });
    }
  }
  return process;
}

/** @param {(process: Process) => void} [drawGraphs] */
function startThreads(drawGraphs) {
  const processes = [...document.querySelectorAll("article")].map(loadProcess);
  processes.forEach(process => drawGraphs?.(process));
  const watcher = new IntersectionObserver(entries => {
    entries.forEach(({ isIntersecting, target }) => inView[isIntersecting ? "add" : "delete"](target));
    highlight();
  }, { rootMargin: "100%" });
  document.querySelectorAll(".threads details, article > pre").forEach(each => watcher.observe(each));
  input.oninput = () => {
    const address = input.value ? `#search=${encodeURIComponent(input.value)}` : "#";
    history[readAddress().search ? "replaceState" : "pushState"](null, "", address);
    search(processes, input.value);
    show(query ? hits[0] : document.querySelector(".current"));
  };
  input.onkeydown = ({ key, shiftKey }) => {
    const at = hits.indexOf(document.querySelector(".current")) + (shiftKey ? -1 : 1);
    if (key === "Enter") show(hits.at(at % hits.length));
  };
  document.onkeydown = event => {
    if (event.key !== "/" || event.target === input) return;
    event.preventDefault();
    input.focus({ preventScroll: true });
  };
  // A click on the link that was followed last does not change the address.
  document.onclick = ({ target }) =>
    target.closest("a")?.getAttribute("href") === location.hash ? followAddress(processes) : undefined;
  onhashchange = () => followAddress(processes);
  followAddress(processes);
}
