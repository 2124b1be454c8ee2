// The two lists: the conversation and its log on the left, and what was made of it in the middle.

const present = (items) => items.filter((item) => exists(item) && matches(item));
const events = eventAt.slice(1);
const compactionAt = new Map(data.compactions.map((render) => [render.position, render]));
const rendersWithRanges = [...new Set(renders.flatMap((render) => [render, ...render.holders]))];

/** Goes to an event and opens it. */
function openEvent(position, gesture) {
  setPosition(position);
  select(compactionAt.get(position) ?? eventAt[position], gesture);
}

function eventRow(item) {
  const { position } = item;
  const change = series.active[position] - series.active[position - 1];
  const heading = [
    element("span", item.failed ? "label failed" : "label", `event ${position}`),
    change && element("span", "", `${change > 0 ? "+" : "−"}${number(Math.abs(change))} active`),
    clock(item),
  ];
  const row = element("button", "row", twoLines(heading, excerpt(captionAt(position))));
  row.classList.toggle("selected", position === view.position);
  row.classList.toggle("faded", position > view.position);
  return row;
}

function renderRow(item) {
  const row = itemRow(item);
  row.classList.toggle("nested", item.kind === "range");
  return row;
}

const capitalized = (text) => text[0].toUpperCase() + text.slice(1);

/** A filter for each state that the items can have. */
function byState(items) {
  const states = new Set([ELSEWHERE[1]]);
  for (const item of items) for (const [, state] of item.life) states.add(state);
  return Object.fromEntries([...states].sort().map((state) => [capitalized(state), (item) => stateOf(item) === state]));
}

const MEMORY_FILTERS = {
  "Folded or left out": lossOf,
  Rules: (memory) => memory.rule,
  Observations: (memory) => memory.kind === "observation",
  Summaries: (memory) => memory.kind === "summary",
  Signals: (memory) => memory.kind === "signal",
  "Digest lines": (memory) => memory.kind === "digest",
};
const questions = data.opinions.filter((item) => item.kind !== "review request");
const reviews = [...data.opinions, ...data.memories].filter((item) => item.kind.startsWith("review"));

const left = new Pane("left", [
  {
    name: "Timeline",
    items: () => present(data.entries),
    filters: {
      Failures: (entry) => entry.failed,
      User: (entry) => entry.role === "user",
      Agent: (entry) => entry.role === "assistant",
      Tools: (entry) => ["tool", "shell"].includes(entry.role),
      "This branch": (entry) => isOnBranch(entry),
    },
    row: (entry) => itemRow(entry, lanes(entry)),
    current: leaf,
    empty: "No entries yet.",
  },
  {
    name: "Branches",
    items: () => branches.filter((branch) => branch.entries.some(matches)),
    row: branchRow,
    open: visitBranch,
    current: () => leaf()?.branch,
    empty: "No entries yet.",
  },
  {
    name: "Events",
    items: () => events.filter(matches),
    filters: {
      Failures: (item) => item.failed,
      "Model calls": (item) => item.type?.startsWith("call_"),
      "All but entries": (item) => item.kind === "event",
    },
    row: eventRow,
    open: (item, gesture) => openEvent(item.position, gesture),
    current: () => eventAt[Math.max(view.position, 1)],
    empty: "No events.",
  },
  {
    name: "Compactions",
    items: () => rendersWithRanges.filter(matches),
    counts: (item) => item.kind === "render" && item !== data.preview,
    row: renderRow,
    open(item, gesture) {
      if (item.kind === "render" || !exists(item)) setPosition(item.position);
      select(item, gesture);
    },
    current: lastCompaction,
    empty: "No compaction is recorded.",
  },
]);

const middle = new Pane("middle", [
  {
    name: "Active",
    items: () => present(data.memories).filter((memory) => stateOf(memory) === "active"),
    filters: MEMORY_FILTERS,
    empty: "No memory is active here.",
  },
  {
    name: "All memories",
    items: () => present(data.memories),
    filters: { ...byState(data.memories), ...MEMORY_FILTERS },
    empty: "No memories yet.",
  },
  { name: "Probes", items: () => present(questions), filters: byState(questions), empty: "No probes so far." },
  { name: "Reviews", items: () => present(reviews), empty: "No reviews so far." },
]);
