// The session's data, and what it was like at a position. An item is an entry, a memory or an opinion.

const data = JSON.parse(document.getElementById("data").textContent);
const series = data.series;
const END = series.leaf.length - 1;

const byId = (items) => new Map(items.map((item) => [item.id, item]));
const entries = byId(data.entries);
const made = byId([...data.opinions, ...data.memories]);
const entryAt = new Map(data.entries.map((entry) => [entry.position, entry]));
const runs = new Map(Object.entries(data.runs));

for (const entry of data.entries) {
  Object.assign(entry, { kind: "entry", parent: entries.get(entry.parent), below: [], above: [] });
}
for (const item of made.values()) Object.assign(item, { position: item.life[0][0], above: [] });
// `below` is what an item rests on, and `above` what rests on it.
for (const item of made.values()) {
  const cited = [...item.cites.map((id) => made.get(id)), ...(item.sources ?? []).map((id) => entries.get(id))];
  item.below = cited.filter(Boolean);
  for (const source of item.below) source.above.push(item);
}

/** What the user is looking at. `path` holds the entries of the current branch. */
const view = { position: END, path: new Set(), words: [], selected: null };

function setPosition(position) {
  view.position = Math.min(Math.max(Math.round(position) || 0, 0), END);
  view.path = new Set();
  for (let entry = leaf(); entry; entry = entry.parent) view.path.add(entry);
}

function leaf() {
  return entries.get(series.leaf[view.position]);
}

function exists(item) {
  return item.position <= view.position;
}

function stateOf(item) {
  if (!exists(item)) return "not yet";
  if (item.kind === "entry") return view.path.has(item) ? "" : "on another branch";
  return item.life.findLast(([position]) => position <= view.position)[1];
}

function isFaded(item) {
  return !["", "active", "pending", "delivered", "proposal", "stored"].includes(stateOf(item));
}

function matches(item) {
  if (!view.words.length) return true;
  item.folded ??= `[${item.id}] ${item.label} ${item.text}`.toLowerCase();
  return view.words.every((word) => item.folded.includes(word));
}

function captionAt(position) {
  const entry = entryAt.get(position);
  return entry ? `entry ${entry.id}, ${entry.label}: ${entry.text.slice(0, 200)}` : series.caption[position];
}

const number = (value) => value.toLocaleString("en-US");
const plural = (count, one, several = `${one}s`) => `${number(count)} ${count === 1 ? one : several}`;
const stamp = (at) => new Date(at).toISOString().slice(0, 19).replace("T", " ");
