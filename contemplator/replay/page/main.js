// The user's three moves: go to a position, search, and select. A `gesture` names a run of small moves.

function redraw(how) {
  drawHistory();
  left.refresh(how);
  middle.refresh(how);
  drawDetail();
}

function revealSelected() {
  const item = view.selected;
  if (!item) return;
  left.reveal(item.below.findLast((source) => source.kind === "entry") ?? item);
  middle.reveal(item);
}

function goTo(position, gesture) {
  setPosition(position);
  redraw({ follows: true });
  remember(gesture);
}

function select(item, gesture) {
  view.selected = item;
  $("detail").scrollTop = 0;
  redraw();
  revealSelected();
  remember(gesture);
}

const searchedItem = () => findById(view.query.trim().replace(/^\[|\]$/g, ""));

function search(query) {
  setQuery(query);
  view.selected = searchedItem() ?? view.selected;
  goTo(view.position, "typing");
  if (!view.words.length) revealSelected();
}

$("slider").max = $("position").max = END;
$("length").textContent = `of ${number(END)}`;
$("slider").addEventListener("input", (event) => goTo(event.target.valueAsNumber, "drag"));
$("position").addEventListener("change", (event) => goTo(event.target.valueAsNumber));
$("back").addEventListener("click", () => goTo(view.position - 1, "step"));
$("forward").addEventListener("click", () => goTo(view.position + 1, "step"));
$("search").addEventListener("input", (event) => search(event.target.value));
$("search").addEventListener("keydown", (event) => {
  if (!["Enter", "ArrowDown"].includes(event.key) || event.isComposing) return;
  event.preventDefault();
  if (event.key === "Enter" && searchedItem()) return $("detail").focus();
  const panes = left.items.length || !middle.items.length ? [left, middle] : [middle];
  panes.some((pane) => pane.openFirst());
});

const KEYS = {
  ArrowLeft: () => goTo(view.position - 1, "step"),
  ArrowRight: () => goTo(view.position + 1, "step"),
  "/": () => ($("search").focus(), $("search").select()),
  n: () => nextMatch(1),
  N: () => nextMatch(-1),
  w: toggleWide,
};
document.addEventListener("keydown", (event) => {
  if (event.target.matches("input, select") || event.defaultPrevented || hasModifier(event) || !KEYS[event.key]) return;
  event.preventDefault();
  KEYS[event.key]();
});
window.addEventListener("popstate", restore);

drawMarks();
restore();
