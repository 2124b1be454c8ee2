// What the agent got. A render is a compaction, or the preview of one at the end of the log.

const renders = data.entries.length ? [...data.compactions, data.preview] : data.compactions;
const ranges = new Map();
const known = (ids) => ids.map((id) => made.get(id)).filter(Boolean);
const titleOf = (render) => (render === data.preview ? "a compaction now" : `compaction ${render.id}`);

/** A range's id names a stretch of the branch, so several renders can have it, each with its own members. */
function addRange(render, id) {
  const first = { kind: "range", label: "range", id, position: render.position };
  if (!ranges.has(id)) ranges.set(id, { ...first, renders: [], below: [], above: [] });
  const range = Object.assign(ranges.get(id), { text: render.range_texts[id] });
  range.renders.push(render);
  for (const memory of known(render.folded[id])) (memory.ranges ??= new Set()).add(range);
  return range;
}

// `places` tells, by a memory's id, how the render had it, and which range or line stood for it.
for (const render of renders) {
  Object.assign(render, { kind: "render", label: titleOf(render), places: new Map(), below: [], above: [] });
  const put = (ids, place) => ids.forEach((id) => render.places.set(id, place));
  put(render.shown, { how: "shown" });
  put(render.in_context, { how: "still in the context" });
  put(render.left_out, { how: "left out", isLost: true });
  for (const [id, run] of Object.entries(render.merged)) put(run, { how: "merged", into: made.get(id) });
  render.holders = Object.keys(render.folded).map((id) => addRange(render, id));
  for (const range of render.holders) put(render.folded[range.id], { how: "folded", into: range, isLost: true });
}

/** The compaction whose text the agent has at the current position. */
function lastCompaction() {
  return data.compactions.findLast((render) => exists(render) && isOnBranch(entries.get(render.leaf)));
}

/** Says so if the agent does not have an active memory, or would lose it by a compaction now. */
function lossOf(memory) {
  if (stateOf(memory) !== "active") return "";
  const past = lastCompaction()?.places.get(memory.id);
  if (past?.isLost) return past.how;
  const next = view.position === END && data.preview.places.get(memory.id);
  return next?.isLost ? `would be ${next.how}` : "";
}

const findById = (id) => entries.get(id) ?? made.get(id) ?? ranges.get(id);
