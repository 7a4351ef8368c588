// Places a tree's nodes. Each gets x, y, width and side, and a box for the label of its link.

export const NODE_HEIGHT = 30;
const MARGIN = 14;

/** Returns a node and all below it, in reading order. */
export const flattened = (node) => [node, ...node.children.flatMap(flattened)];

/** Fans the tree out to both sides of its root, and returns the size that it takes. */
export function fan(root, room) {
  const [row, width] = [38, room > 960 ? 200 : 176];
  const gap = Math.max(130, Math.min(205, (room - 3 * width - 2 * MARGIN) / 2));
  const leaves = (node) => node.children.reduce((sum, one) => sum + leaves(one), 0) || 1;
  const place = (nodes, side, depth, top) => {
    for (const node of nodes) {
      const height = row * leaves(node);
      Object.assign(node, { side, width, x: side * depth * (width + gap), y: top + height / 2 });
      const x = side > 0 ? node.x - gap + 34 : node.x + width + 12;
      node.label = { x, y: node.y - 18, width: gap - 46, align: side > 0 ? "right" : "left" };
      place(node.children, side, depth + 1, top);
      top += height;
    }
  };
  Object.assign(root, { x: 0, y: 0, width, side: 1 });
  const half = Math.ceil(root.children.length / 2);
  for (const [side, children] of [[1, root.children.slice(0, half)], [-1, root.children.slice(half)]]) {
    place(children, side, 1, children.length && (-row * leaves({ children })) / 2);
  }
  return framed(root, room);
}

/** Lists the tree with indents, which fits a narrow screen, and returns the size that it takes. */
export function outline(root, room) {
  let y = 0;
  const place = (node, x) => {
    Object.assign(node, { x, y, side: 1, width: Math.max(170, room - 2 * MARGIN - x - 24) });
    node.label = { x: x + 10, y: y - 35, width: node.width - 10, align: "left" };
    y += 56;
    for (const child of node.children) place(child, x + 32);
  };
  place(root, 0);
  return framed(root, 0);
}

function framed(root, room) {
  const nodes = flattened(root);
  const left = Math.min(...nodes.map((node) => node.x));
  const used = Math.max(...nodes.map((node) => node.x + node.width)) - left;
  const width = Math.max(room, used + 2 * MARGIN);
  const top = Math.min(...nodes.map((node) => node.y)) - NODE_HEIGHT / 2 - MARGIN;
  for (const box of nodes.flatMap((node) => (node.label ? [node, node.label] : [node]))) {
    box.x += (width - used) / 2 - left;
    box.y -= top;
  }
  return { width, height: Math.max(...nodes.map((node) => node.y)) + NODE_HEIGHT / 2 + MARGIN };
}
