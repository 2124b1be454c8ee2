// The tree of entries as lanes beside the timeline. At a fork, the child that was used last keeps the lane.

const LANE = 12; // pixels
const MOST_LANES = 6;

function findBranches() {
  for (const entry of data.entries.toReversed()) {
    entry.latest ??= entry.position;
    if (entry.parent && entry.latest > (entry.parent.latest ?? 0)) entry.parent.latest = entry.latest;
  }
  const found = [];
  for (const entry of data.entries) {
    if (entry.parent?.latest === entry.latest) entry.branch = entry.parent.branch;
    else found.push((entry.branch = { entries: [], fork: entry.parent, start: (entry.parent ?? entry).position }));
    entry.branch.entries.push(entry);
    entry.branch.end = entry.position;
  }
  const busyUntil = Array(MOST_LANES).fill(0);
  for (const branch of found.toSorted((a, b) => a.start - b.start)) {
    const free = busyUntil.findIndex((end) => end < branch.start);
    branch.lane = free < 0 ? MOST_LANES - 1 : free;
    busyUntil[branch.lane] = Math.max(busyUntil[branch.lane], branch.end);
  }
  return found;
}

const branches = findBranches();
const gutterWidth = LANE * (1 + branches.reduce((most, branch) => Math.max(most, branch.lane), 0)) + 4;

function lanes(entry) {
  const x = (branch) => LANE * (branch.lane + 0.5);
  const [here, middle] = [x(entry.branch), ROW / 2];
  // Between the rows of a search or a filter there is no line to draw.
  const isWhole = !view.words.length && left.filter === ALL;
  const passing = isWhole ? branches.filter((b) => b.start <= entry.position && entry.position <= b.end) : [];
  const paths = passing.map((branch) => {
    const top = branch.start < entry.position ? 0 : middle;
    const straight = `M${x(branch)} ${top}V${branch.end > entry.position ? ROW : middle}`;
    return branch.fork === entry ? `M${here} ${middle}Q${x(branch)} ${middle} ${x(branch)} ${ROW}` : straight;
  });
  // Any number of branches can share the last lane.
  const lines = [...new Set(paths)].map((d) => shape("path", { d }));
  const dot = shape("circle", { class: tone(entry), cx: here, cy: middle, r: entry === leaf() ? 5.5 : 3.5 });
  return shape("svg", { class: "lanes", width: gutterWidth, height: ROW }, ...lines, dot);
}

/** Goes to the last position at which the leaf was on the branch. */
function visitBranch(branch, gesture) {
  setPosition(series.leaf.findLastIndex((id) => entries.get(id)?.branch === branch));
  select(leaf(), gesture);
  middle.follow();
}

function branchRow(branch) {
  const shown = branch.entries.filter(exists);
  const heading = [
    element("span", "label", branch.fork ? `from ${branch.fork.id}` : "from the start"),
    element("span", "", plural(branch.entries.length, "entry", "entries")),
    leaf()?.branch === branch && element("span", "state", "current"),
    element("time", "", stamp(branch.entries[0].at).slice(11)),
  ];
  const row = element("button", "row", twoLines(heading, excerpt(branch.entries[0].text)));
  row.classList.toggle("selected", leaf()?.branch === branch);
  row.classList.toggle("faded", !shown.length);
  return row;
}
