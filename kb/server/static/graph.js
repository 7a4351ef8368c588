// Draws an entity's neighbourhood as a tree of buttons. Names only ever become text nodes.

import { NODE_HEIGHT, fan, flattened, outline } from "./layout.js";

const STEP = 12; // facts that one click adds
const NARROW = 640;

const section = document.querySelector("#graph");
const [relation, least, shownLeast, status, viewport, canvas] = [
  "select", "input", "output", "[role=status]", ".viewport", ".canvas",
].map((selector) => section.querySelector(selector));
const rootId = section.dataset.id;
const counts = new Map([[rootId, STEP]]); // how many facts each expanded entity shows
let answers = new Map();
let turn = 0;

const address = (page, values) => `${section.dataset[page]}?${new URLSearchParams(values)}`;
const wording = (fact) => `${fact.subject} → ${fact.relation} → ${fact.object} (${fact.confidence.toFixed(2)})`;

function element(name, properties, ...children) {
  const made = Object.assign(document.createElement(name), properties);
  made.append(...children);
  return made;
}

function shape(name, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) made.setAttribute(key, value);
  made.append(...children);
  return made;
}

function placed(made, x, y, width) {
  Object.assign(made.style, { left: `${x}px`, top: `${y}px`, width: `${width}px` });
  return made;
}

async function neighbours(id, count) {
  const url = address("neighbours", { id, count, relation: relation.value, min: least.value });
  if (answers.get(id)?.url === url) return answers.get(id);
  const response = await fetch(url);
  if (!response.ok) throw new Error(`status ${response.status}`);
  return { ...(await response.json()), url };
}

/** Gives each entity one place, under the first that reaches it. Other facts join branches. */
function grow() {
  const root = { id: rootId, name: section.dataset.name, facts: [], children: [] };
  const nodes = new Map([[rootId, root]]);
  const [seen, crossing] = [new Set(), []];
  for (const node of nodes.values()) { // which also visits those that are added on the way
    const answer = counts.has(node.id) && answers.get(node.id);
    if (!answer) continue;
    for (const fact of answer.facts) {
      const key = JSON.stringify([fact.subject_id, fact.relation, fact.object_id]);
      const side = fact.subject_id === node.id ? "object" : "subject";
      const id = fact[`${side}_id`];
      if (seen.has(key) || id === node.id) continue;
      seen.add(key);
      if (!nodes.has(id)) {
        nodes.set(id, { id, name: fact[side], parent: node, facts: [], children: [] });
        node.children.push(nodes.get(id));
      }
      const other = nodes.get(id);
      if (other.parent === node) other.facts.push(fact);
      else if (node.parent === other) node.facts.push(fact);
      else crossing.push({ fact, from: nodes.get(fact.subject_id), to: nodes.get(fact.object_id) });
    }
    node.children.sort((one, other) => one.facts[0].relation.localeCompare(other.facts[0].relation));
    const more = Math.min(answer.total, answer.most) - answer.facts.length;
    if (more > 0) node.children.push({ more, parent: node, facts: [], children: [] });
  }
  return { root, crossing, entities: nodes.size, facts: seen.size };
}

function nodeElement(node) {
  const box = element("div", { className: "node" });
  if (node.more) {
    const button = element("button", {}, `${node.more.toLocaleString("en")} more facts`);
    button.dataset.key = `more ${node.parent.id}`;
    button.onclick = () => {
      counts.set(node.parent.id, counts.get(node.parent.id) + STEP);
      update(node.parent.id, button.dataset.key);
    };
    box.classList.add("more");
    box.append(button);
  } else {
    const button = element("button", { title: node.name, dir: "auto" }, node.name);
    button.dataset.key = `entity ${node.id}`;
    button.ariaExpanded = counts.has(node.id);
    button.onclick = () => {
      if (!counts.delete(node.id)) counts.set(node.id, STEP);
      update(node.id, button.dataset.key);
    };
    box.classList.toggle("root", !node.parent);
    box.append(button);
    if (node.parent) {
      const label = `Open ${node.name}`;
      box.append(element("a", { href: address("entity", { id: node.id }), ariaLabel: label, title: label }, "›"));
    }
  }
  return placed(box, node.x, node.y - NODE_HEIGHT / 2, node.width);
}

function factLink(fact) {
  return address("fact", { subject: fact.subject_id, relation: fact.relation, object: fact.object_id });
}

function labelElement({ facts, label }) {
  const link = element("a", { className: `label ${label.align}`, href: factLink(facts[0]) });
  link.title = link.ariaLabel = facts.map(wording).join("\n");
  link.append(element("span", {}, facts[0].relation), facts.length > 1 ? `+${facts.length - 1}` : "");
  return placed(link, label.x, label.y, label.width);
}

/** Returns the line from a node's parent, with an arrowhead by the node that points at the object. */
function branch(node, isNarrow) {
  const { parent, side, y } = node;
  const end = side > 0 ? node.x : node.x + node.width;
  const start = side > 0 ? parent.x + parent.width : parent.x;
  const d = isNarrow
    ? `M${parent.x + 13} ${parent.y}V${y - 6}q0 6 6 6H${end}`
    : `M${start} ${parent.y}C${start + 22 * side} ${parent.y} ${start + 12 * side} ${y} ${start + 40 * side} ${y}H${end}`;
  const line = shape("path", { class: node.more ? "edge dashed" : "edge", d });
  if (node.more) return [line];
  const [near, far] = [end - side, end - 9 * side];
  const [tip, base] = node.facts[0].object_id === node.id ? [near, far] : [far - 2 * side, near - 2 * side];
  return [line, shape("path", { class: "arrow", d: `M${tip} ${y}L${base} ${y - 4}v8z` })];
}

function crossLink({ fact, from, to }, isNarrow) {
  // Nodes in one column are joined round its outer side, and others by their facing sides.
  const isColumn = isNarrow || from.x === to.x;
  const [[x1, way1], [x2, way2]] = [[from, to], [to, from]].map(([node, other]) => {
    const way = isColumn ? node.side : Math.sign(other.x - node.x);
    return [way > 0 ? node.x + node.width : node.x, way * (isColumn ? (isNarrow ? 36 : 18) : 70)];
  });
  const d = `M${x1} ${from.y}C${x1 + way1} ${from.y} ${x2 + way2} ${to.y} ${x2} ${to.y}`;
  const line = shape("path", { class: "edge crossing", d });
  return shape("a", { href: factLink(fact), "aria-label": wording(fact) }, shape("title", {}, wording(fact)), line);
}

function draw() {
  const focused = document.activeElement.dataset?.key;
  const tree = grow();
  const isNarrow = viewport.clientWidth < NARROW;
  const { width, height } = (isNarrow ? outline : fan)(tree.root, viewport.clientWidth);
  const nodes = flattened(tree.root);
  const lines = shape("svg", { width, height });
  lines.append(...nodes.slice(1).flatMap((node) => branch(node, isNarrow)));
  lines.append(...tree.crossing.map((one) => crossLink(one, isNarrow)));
  const boxes = nodes.flatMap((node) => [...(node.facts.length ? [labelElement(node)] : []), nodeElement(node)]);
  Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
  canvas.replaceChildren(...boxes, lines);
  buttonOf(focused)?.focus({ preventScroll: true });
  status.textContent = tree.facts || !counts.has(rootId)
    ? `${tree.entities} shown. Choose a name to expand it.`
    : "No fact fits.";
  return nodes;
}

const buttons = () => [...canvas.querySelectorAll("button")];
const buttonOf = (key) => buttons().find((one) => one.dataset.key === key);

function offerRelations() {
  const names = new Set([relation.value, ...[...answers.values()].flatMap((one) => one.relations)]);
  const chosen = relation.value;
  relation.replaceChildren(...[...names.add("")].sort().map((name) => new Option(name || "All", name)));
  relation.value = chosen;
}

/** Fetches what is missing, draws, and brings an entity and its new neighbours into view. */
async function update(id = rootId, focus = undefined) {
  const own = ++turn;
  section.ariaBusy = true;
  try {
    const loaded = await Promise.all([...counts].map(async ([one, count]) => [one, await neighbours(one, count)]));
    if (own !== turn) return;
    answers = new Map(loaded);
    offerRelations();
    const node = draw().find((one) => one.id === id);
    if (focus) (buttonOf(focus) ?? buttonOf(`entity ${id}`))?.focus({ preventScroll: true });
    if (node) reveal(node);
  } catch (error) {
    status.textContent = `The graph could not be loaded (${error.message}).`;
  }
  if (own === turn) section.ariaBusy = false;
}

function reveal(node) {
  const group = [node, ...node.children];
  const middle = (Math.min(...group.map((one) => one.x)) + Math.max(...group.map((one) => one.x + one.width))) / 2;
  viewport.scrollTo(middle - viewport.clientWidth / 2, node.y - viewport.clientHeight / 2);
}

canvas.addEventListener("keydown", (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const all = buttons();
  if (step && all.includes(event.target)) {
    event.preventDefault();
    all[all.indexOf(event.target) + step]?.focus();
  }
});
least.oninput = () => (shownLeast.value = Number(least.value).toFixed(2));
least.onchange = relation.onchange = () => update();
least.oninput();
section.hidden = false;
let drawnWidth = section.clientWidth;
addEventListener("resize", () => {
  if (drawnWidth !== section.clientWidth) draw();
  drawnWidth = section.clientWidth;
});
update();
