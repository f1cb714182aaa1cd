// Places the dependency graph in layers.

export const BOX = { width: 172, height: 70, across: 52, down: 16, rows: Infinity };
export const DOT = { width: 12, height: 12, across: 12, down: 4, rows: 40 };
const MARGIN = 24;
/** How many lanes of edges fit the room of one box. */
const LANES_PER_ROW = 4;
/** Boxes with no edge among them fill columns of this many. */
const LOOSE_ROWS = 8;

/**
 * Each node goes in the layer after its last prerequisite, near them. `y` is its middle.
 * @param {Board} board
 * @param {typeof BOX} size
 */
export function layOut({ order, prerequisites, tasks }, size) {
  const { layers, earlier, routes } = layered(order, prerequisites, size === BOX);
  const places = earlier.map(() => ({ x: 0, y: 0 }));
  const room = (/** @type {number} */ node) =>
    (size.height + size.down) / (node < prerequisites.length ? 1 : LANES_PER_ROW);
  const pull = (/** @type {number} */ node) =>
    earlier[node].reduce((sum, other) => sum + places[other].y, 0) / (earlier[node].length || 1);
  const rows = size === BOX && layers.length === 1 ? LOOSE_ROWS : size.rows;
  let [x, tallest] = [MARGIN, 0];
  for (const layer of layers) {
    const pulls = new Map(layer.map((node) => [node, pull(node)]));
    layer.sort((a, b) => Number(pulls.get(a)) - Number(pulls.get(b)) || a - b);
    const height = layer.slice(0, rows).reduce((sum, node) => sum + room(node), 0);
    tallest = Math.max(tallest, height);
    for (let first = 0; first < layer.length; first += rows) {
      let y = -height / 2;
      for (const node of layer.slice(first, first + rows)) {
        places[node] = { x, y: y + room(node) / 2 };
        y += room(node);
      }
      x += size.width + size.down;
    }
    x += size.across - size.down;
  }
  for (const place of places) place.y += tallest / 2 + MARGIN;

  // An edge ends at the side of a task, and in the middle of a milestone.
  const inset = (/** @type {number} */ node) =>
    node >= tasks.length && node < prerequisites.length ? size.width / 2 : 0;
  const edges = routes.map((route) => {
    const bends = route.slice(1).map((node, hop) => {
      const [from, to] = [places[route[hop]], places[node]];
      const [left, right] = [from.x + size.width - inset(route[hop]), to.x + inset(node)];
      const middle = (left + right) / 2;
      return `${hop ? "L" : "M"}${left} ${from.y}C${middle} ${from.y} ${middle} ${to.y} ${right} ${to.y}`;
    });
    return { from: route[0], to: route[route.length - 1], curve: bends.join("") };
  });
  return { places, edges, width: x - size.across + MARGIN, height: tallest + 2 * MARGIN };
}

/**
 * With `hasLanes`, an edge gets a node of its own in each layer that it crosses. Otherwise it
 * would run behind a task, and seem to end there.
 * @param {number[]} order
 * @param {number[][]} prerequisites
 * @param {boolean} hasLanes
 */
function layered(order, prerequisites, hasLanes) {
  /** @type {number[][][]} */
  const [layers, routes, earlier] = [[], [], prerequisites.map(() => [])];
  const depths = prerequisites.map(() => 0);
  /** The lanes that leave each node, which all its edges share. @type {number[][]} */
  const lanes = prerequisites.map((_, node) => [node]);
  for (const node of order) {
    depths[node] = prerequisites[node].reduce((deepest, other) => Math.max(deepest, depths[other] + 1), 0);
    (layers[depths[node]] ??= []).push(node);
    for (const other of prerequisites[node]) {
      const [lane, hops] = [lanes[other], hasLanes ? depths[node] - depths[other] : 1];
      while (lane.length < hops) {
        layers[depths[other] + lane.length].push(earlier.length);
        lane.push(earlier.push(lane.slice(-1)) - 1);
      }
      earlier[node].push(lane[hops - 1]);
      routes.push([...lane.slice(0, hops), node]);
    }
  }
  return { layers, earlier, routes };
}
