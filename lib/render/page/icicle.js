// A tree drawn as rows of boxes, each below its parent, for the flame graph and the heap's picture.
// Names come from the process that was dumped: in every script they reach the page only as text.
"use strict";

/**
 * @typedef {object} Branch
 * @property {number} weight Its own and that of its children.
 * @property {number} kind The index of its colour in the legend.
 * @property {?Branch} parent
 * @property {boolean} [notable] It is drawn however light it is.
 * @property {Branch[]} [others] It only stands for these, which are too narrow to draw.
 *
 * @typedef {object} Tree
 * @property {(node: Branch) => Branch[]} childrenOf The heaviest first.
 * @property {(node: Branch, letters: number) => string} label
 * @property {(node: Branch) => string} name
 * @property {(weight: number) => string} amount
 * @property {(node: Branch) => boolean} [matches]
 *
 * @typedef {{node: Branch, row: number, left: number, width: number}} Place Its sizes are pixels.
 */

const ICICLE = {
  row: 19, letter: 7.2, narrowest: 4, widened: 110, maxRows: 160, maxCallers: 80, maxBoxes: 20000,
};

/** @param {number} count @param {string} noun @returns {string} */
const plural = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
/** @param {string} text @returns {string} */
const withoutPackages = text => text.replace(/(?<![\w$.])(?:[a-z_]\w*\.)+(?=[A-Z$])/g, "");
/** @param {Branch[]} nodes @returns {number} */
const totalWeight = nodes => nodes.reduce((sum, node) => sum + node.weight, 0);

/**
 * No branch is dropped: the narrow ones share one box, and that and the notable ones are widened.
 * @param {Tree} tree @param {Place} place @param {boolean} isFocus @returns {Place[]}
 */
function placeChildren(tree, { node, row, left, width }, isFocus) {
  const children = node.others ? (isFocus ? node.others : []) : tree.childrenOf(node);
  const scale = width / node.weight, shown = [], others = [];
  const assured = node.others ? width / ICICLE.widened : 0;
  children.forEach((child, index) => {
    const fits = child.weight * scale >= ICICLE.narrowest || child.notable || index < assured;
    (fits ? shown : others).push(child);
  });
  if (others.length > 1) shown.push({ others, weight: totalWeight(others), kind: 3, parent: node });
  else shown.push(...others);
  /** @param {Branch} child @returns {number} */
  const least = child => Math.min(child.notable || node.others ? ICICLE.widened : 2 * ICICLE.narrowest,
    width / shown.length);
  const narrow = new Set(shown.filter(child => child.weight * scale < least(child)));
  const taken = [...narrow].reduce((sum, child) => sum + least(child), 0);
  const restScale = Math.min(scale, (width - taken) / totalWeight(shown.filter(each => !narrow.has(each))));
  return shown.map(child => {
    const own = narrow.has(child) ? least(child) : child.weight * restScale;
    left += own;
    return { node: child, row: row + 1, left: left - own, width: own };
  });
}

/** @param {Tree} tree @param {Branch} focus @param {number} width @returns {Place[]} */
function placeAll(tree, focus, width) {
  const above = [];
  for (let node = focus.parent; node; node = node.parent) above.unshift(node);
  above.splice(1, above.length - ICICLE.maxCallers);
  const places = [...above, focus].map((node, row) => ({ node, row, left: 0, width }));
  for (let i = above.length; i < places.length; i++) {
    const children = placeChildren(tree, places[i], i === above.length);
    if (places[i].row - above.length < ICICLE.maxRows && places.length < ICICLE.maxBoxes) {
      places.push(...children);
    } else {
      places[i].goesOn = children.length > 0;
    }
  }
  return places;
}

/** @param {Tree} tree @param {Place} place @param {number} whole @returns {HTMLElement} */
function icicleBox(tree, { node, row, left, width, goesOn }, whole) {
  const box = document.createElement("div"), letters = width / ICICLE.letter;
  const name = node.others ? `${node.others.length.toLocaleString("en")} narrow branches` : tree.name(node);
  box.className = `k${node.kind}${!node.others && tree.matches?.(node) ? " match" : ""}`;
  box.style.cssText = `top:${row * ICICLE.row}px;left:${100 * left / whole}%;width:${100 * width / whole}%`;
  box.textContent = goesOn ? "… zoom for more" : letters < 3 ? (node.others ? "+" : "")
    : node.others ? name : tree.label(node, letters);
  box.title = `${name}\n${tree.amount(node.weight)}`;
  box.setAttribute("role", "button");
  box.setAttribute("aria-label", box.title);
  box.tabIndex = -1;
  return box;
}

/** @param {Place[]} places @param {Place} from @param {string} key @returns {Place | undefined} */
function neighbour(places, from, key) {
  const row = places.filter(place => place.row === from.row), index = row.indexOf(from);
  /** @param {number} step @returns {Place | undefined} */
  const inRow = step => places.find(place => place.row === from.row + step &&
    place.left < from.left + from.width - 0.01 && place.left + place.width > from.left + 0.01);
  return { ArrowLeft: row[index - 1], ArrowRight: row[index + 1], ArrowUp: inRow(-1), ArrowDown: inRow(1) }[key];
}

/**
 * Draws the tree in the element. A click or Enter zooms, the arrow keys move, and Escape zooms out.
 * @param {HTMLElement} graph @param {Tree} tree @param {Branch} root
 */
function drawIcicle(graph, tree, root) {
  let places = [], focus = root, width = 0;
  /** @param {Place} place */
  const select = place => {
    places.forEach(each => each.box.tabIndex = each === place ? 0 : -1);
    place.box.focus({ preventScroll: true });
    place.box.scrollIntoView({ block: "nearest" });
  };
  const draw = () => {
    width = graph.clientWidth || innerWidth;
    places = placeAll(tree, focus, width);
    places.forEach(place => place.box = icicleBox(tree, place, width));
    places[0].box.tabIndex = 0;
    graph.replaceChildren(...places.map(place => place.box));
    graph.style.height = `${(places.at(-1).row + 1) * ICICLE.row + 2}px`;
  };
  /** @param {Branch} node */
  const zoom = node => {
    focus = node;
    draw();
    select(places.find(place => place.node === node));
  };
  graph.onclick = ({ target }) => {
    const node = places.find(place => place.box === target)?.node;
    if (node) zoom(node === focus ? node.parent ?? root : node);
  };
  graph.onkeydown = event => {
    const next = neighbour(places, places.find(place => place.box === event.target), event.key);
    if (next) select(next);
    else if (event.key === "Escape") zoom(root);
    else if (event.key === "Enter" || event.key === " ") event.target.click();
    else return;
    event.preventDefault();
  };
  graph.resizing?.disconnect();
  graph.resizing = new ResizeObserver(() => graph.clientWidth !== width && requestAnimationFrame(draw));
  graph.resizing.observe(graph);
  draw();
}
