// The two lists: the conversation and its log on the left, and what was made of it in the middle.

const present = (items) => items.filter((item) => exists(item) && matches(item));

const events = series.caption.slice(1).map((caption, index) => {
  const entry = entryAt.get(index + 1);
  return { position: index + 1, id: entry?.id ?? "", label: entry?.label ?? "", text: entry?.text ?? caption };
});

function logRow(position, heading, text) {
  const row = button("row", () => goTo(position), twoLines(heading, excerpt(text)));
  row.classList.toggle("selected", position === view.position);
  row.classList.toggle("faded", position > view.position);
  return row;
}

function eventRow({ position }) {
  const change = series.active[position] - series.active[position - 1];
  const heading = [
    element("span", "label", `event ${position}`),
    change && element("span", "", `${change > 0 ? "+" : "−"}${number(Math.abs(change))} active`),
  ];
  return logRow(position, heading, captionAt(position));
}

function compactionRow(check) {
  const heading = [
    element("span", "label compaction", `compaction ${check.number}`),
    element("span", check.outcome === "mismatch" ? "label failed" : "state", check.outcome),
  ];
  return logRow(check.position, heading, `position ${check.position}: ${check.detail}`);
}

const left = new Pane("left", [
  {
    name: "Timeline",
    items: () => present(data.entries),
    row: (entry) => itemRow(entry, lanes(entry)),
    current: leaf,
    empty: "No entries yet.",
  },
  {
    name: "Branches",
    items: () => branches.filter((branch) => branch.entries.some(matches)),
    row: branchRow,
    current: () => leaf()?.branch,
    empty: "No entries yet.",
  },
  {
    name: "Events",
    items: () => events.filter(matches),
    row: eventRow,
    current: () => events[Math.max(view.position - 1, 0)],
    empty: "No events.",
  },
  { name: "Compactions", items: () => data.compactions, row: compactionRow, empty: "No compaction is recorded." },
]);

const middle = new Pane("middle", [
  {
    name: "Active",
    items: () => present(data.memories).filter((memory) => stateOf(memory) === "active"),
    row: itemRow,
    empty: "No memory is active here.",
  },
  { name: "All memories", items: () => present(data.memories), row: itemRow, empty: "No memories yet." },
  {
    name: "Probes",
    items: () => present(data.opinions).filter((item) => item.kind !== "review request"),
    row: itemRow,
    empty: "No probes so far.",
  },
  {
    name: "Reviews",
    items: () => present([...data.opinions, ...data.memories]).filter((item) => item.kind.startsWith("review")),
    row: itemRow,
    empty: "No reviews so far.",
  },
]);
