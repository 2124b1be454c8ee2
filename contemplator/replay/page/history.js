// The session's data, and what it was like at a position. An item is anything that can be selected:
// an entry, a memory, an opinion, an event, a render or a range.

const data = JSON.parse(document.getElementById("data").textContent);
const series = data.series;
const END = series.leaf.length - 1;

const byId = (items) => new Map(items.map((item) => [item.id, item]));
const entries = byId(data.entries);
const made = byId([...data.opinions, ...data.memories]);
const runs = byId(data.runs);

/** An item for each event, by its position. */
const eventAt = [];
for (const entry of data.entries) {
  Object.assign(entry, { kind: "entry", parent: entries.get(entry.parent), asker: entries.get(entry.asker) });
  eventAt[entry.position] = Object.assign(entry, { below: [], above: [], results: [], edits: [] });
  entry.asker?.results.push(entry);
}
for (const event of data.events) {
  const names = { kind: "event", id: String(event.position), label: event.type.replaceAll("_", " ") };
  eventAt[event.position] = Object.assign(event, names, { below: [], above: [] });
  if (event.type === "entry_edited") entries.get(event.fields.target)?.edits.push(event);
}
for (const item of made.values()) Object.assign(item, { position: item.life[0][0], above: [] });
// `below` is what an item rests on, and `above` what rests on it.
for (const item of made.values()) {
  const cited = [...item.cites.map((id) => made.get(id)), ...(item.sources ?? []).map((id) => entries.get(id))];
  item.below = cited.filter(Boolean);
  for (const source of item.below) source.above.push(item);
}

// In a walk of the tree, the entries from one downwards have the `size` numbers that start at its `rank`.
for (const entry of data.entries.toReversed()) {
  entry.size = (entry.size ?? 0) + 1;
  if (entry.parent) entry.parent.size = (entry.parent.size ?? 0) + entry.size;
}
const aboveRoots = { nextRank: 0 };
for (const entry of data.entries) {
  const parent = entry.parent ?? aboveRoots;
  entry.rank = parent.nextRank;
  entry.nextRank = entry.rank + 1;
  parent.nextRank += entry.size;
}
const leafAt = series.leaf.map((id) => entries.get(id));
for (const memory of data.memories) memory.anchors = memory.anchors.map(([at, id]) => ({ at, entry: entries.get(id) }));

/** What the user is looking at. */
const view = { position: END, query: "", words: [], selected: null };

function setPosition(position) {
  view.position = Math.min(Math.max(Math.round(position) || 0, 0), END);
}

function setQuery(query) {
  view.query = query;
  view.words = query.toLowerCase().split(/\s+/).filter(Boolean);
}

function leaf() {
  return leafAt[view.position];
}

function isOnBranch(entry, position = view.position) {
  const end = leafAt[position];
  return Boolean(entry && end) && entry.rank <= end.rank && end.rank < entry.rank + entry.size;
}

const ELSEWHERE = [0, "on another branch", []];

/** The turn of an item's life that holds at a position. A memory's `life` leaves out its times on other branches. */
function turnAt(item, position) {
  const turn = item.life.findLast(([at]) => at <= position);
  if (!turn || !item.anchors || turn[1] === "retracted") return turn;
  return item.anchors.some(({ at, entry }) => at <= position && isOnBranch(entry, position)) ? turn : ELSEWHERE;
}

const changedAt = (item, position) => turnAt(item, position) !== turnAt(item, position - 1);

function wholeLife(item) {
  const turns = [];
  for (let position = item.position; position <= END; position++) {
    if (changedAt(item, position)) turns.push(turnAt(item, position).with(0, position));
  }
  return turns;
}

function exists(item) {
  return item.position <= view.position;
}

function stateOf(item) {
  if (!exists(item)) return "not yet";
  if (item.kind === "entry") return isOnBranch(item) ? "" : "on another branch";
  return item.life ? turnAt(item, view.position)[1] : "";
}

const OUTCOMES = ["changed course", "answered with evidence", "ignored", "mistaken"];
const LIVE_STATES = new Set(["", "active", "pending", "delivered", "proposal", "stored", ...OUTCOMES]);
const isFaded = (item) => !LIVE_STATES.has(stateOf(item));

/** A memory is also found by the id of a range that held it, and a result by its call. */
function matches(item) {
  if (!view.words.length) return true;
  if (!item.searched) {
    const ids = [item, ...(item.ranges ?? [])].map(({ id }) => `[${id}]`);
    const texts = [item.label, item.text, item.call, item.concern, ...Object.values(item.fields ?? {})];
    item.searched = [...ids, ...texts].join(" ").toLowerCase();
  }
  return view.words.every((word) => item.searched.includes(word));
}

function captionAt(position) {
  const item = eventAt[position];
  if (!item) return "before the first event";
  return item.kind === "entry" ? `entry ${item.id}, ${item.label}: ${item.text.slice(0, 200)}` : item.text;
}

const number = (value) => value.toLocaleString("en-US");
const plural = (count, one, several = `${one}s`) => `${number(count)} ${count === 1 ? one : several}`;
const stamp = (at) => new Date(at).toISOString().slice(0, 19).replace("T", " ");
