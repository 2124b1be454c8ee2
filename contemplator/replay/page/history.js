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

/** What the user is looking at. `path` holds the entries of the current branch. */
const view = { position: END, path: new Set(), query: "", words: [], selected: null };

function setPosition(position) {
  view.position = Math.min(Math.max(Math.round(position) || 0, 0), END);
  view.path = new Set();
  for (let entry = leaf(); entry; entry = entry.parent) view.path.add(entry);
}

function setQuery(query) {
  view.query = query;
  view.words = query.toLowerCase().split(/\s+/).filter(Boolean);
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
  return item.life ? item.life.findLast(([position]) => position <= view.position)[1] : "";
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
