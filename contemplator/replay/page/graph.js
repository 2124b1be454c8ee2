// The citation graph around one item: what rests on it above, and what it rests on below.

const LEVELS = 3; // in each direction
const MOST_IN_LEVEL = 4;
const LEVEL = 66; // pixels
const NODE = 40; // its height, as in page.css

/** The levels in one direction, each cut to what fits. A cut level ends in a list of what was left out. */
function levelsFrom(item, direction, seen) {
  const levels = [];
  for (let level = [item]; levels.length < LEVELS; ) {
    const next = [...new Set(level.flatMap((near) => near[direction]))].filter((far) => exists(far) && !seen.has(far));
    if (!next.length) break;
    level = next.length > MOST_IN_LEVEL ? next.slice(0, MOST_IN_LEVEL - 1) : next;
    for (const far of level) seen.add(far);
    levels.push(level === next ? level : [...level, next.slice(level.length)]);
  }
  return levels;
}

function graphNode(item) {
  if (Array.isArray(item)) return element("span", "node more", `+${number(item.length)} more`);
  const name = element("b", "", item.kind === "entry" ? "entry" : item.kind);
  const node = button(`node ${tone(item)}`, () => select(item), name, element("span", "", item.text.slice(0, 80)));
  node.title = `[${item.id}] ${item.text.slice(0, 400)}`;
  node.classList.toggle("selected", item === view.selected);
  node.classList.toggle("faded", isFaded(item));
  return node;
}

function graph(item) {
  const seen = new Set([item]);
  const levels = [...levelsFrom(item, "above", seen).reverse(), [item], ...levelsFrom(item, "below", seen)];
  if (levels.length === 1) return null;
  const height = (levels.length - 1) * LEVEL + NODE;
  const edges = shape("svg", { viewBox: `0 0 100 ${height}`, preserveAspectRatio: "none" });
  const box = element("div", "graph", edges);
  box.style.height = `${height}px`;
  const places = new Map();
  levels.forEach((level, depth) => {
    level.forEach((member, index) => {
      const [x, y] = [(100 * (index + 0.5)) / level.length, depth * LEVEL];
      const node = box.appendChild(graphNode(member));
      Object.assign(node.style, { left: `${x}%`, top: `${y}px`, width: `${Math.min(100 / level.length - 2, 60)}%` });
      for (const one of [member].flat()) places.set(one, [x, y]);
    });
  });
  const curves = new Set();
  for (const [member, [x, y]] of places) {
    for (const [toX, toY] of member.below.map((source) => places.get(source)).filter(Boolean)) {
      const bend = (y + NODE + toY) / 2;
      if (toY > y) curves.add(`M${x} ${y + NODE}C${x} ${bend} ${toX} ${bend} ${toX} ${toY}`);
    }
  }
  edges.append(...[...curves].map((d) => shape("path", { d })));
  return box;
}
