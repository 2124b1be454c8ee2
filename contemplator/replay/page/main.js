// The user's three moves: go to a position, search, and select.

function redraw() {
  drawHistory();
  left.refresh();
  middle.refresh();
  drawDetail();
}

function goTo(position) {
  setPosition(position);
  redraw();
  left.follow();
  middle.follow();
}

function select(item) {
  view.selected = item;
  redraw();
  $("detail").scrollTop = 0;
  left.reveal(item.kind === "entry" ? item : item.below.findLast((source) => source.kind === "entry"));
  middle.reveal(item);
}

$("slider").max = $("position").max = END;
$("length").textContent = `of ${number(END)}`;
$("slider").addEventListener("input", (event) => goTo(event.target.valueAsNumber));
$("position").addEventListener("change", (event) => goTo(event.target.valueAsNumber));
$("back").addEventListener("click", () => goTo(view.position - 1));
$("forward").addEventListener("click", () => goTo(view.position + 1));
$("search").addEventListener("input", (event) => {
  view.words = event.target.value.toLowerCase().split(/\s+/).filter(Boolean);
  const id = event.target.value.trim().replace(/^\[|\]$/g, "");
  view.selected = entries.get(id) ?? made.get(id) ?? view.selected;
  goTo(view.position);
});
document.addEventListener("keydown", (event) => {
  if (event.target.matches("input") || event.altKey || event.ctrlKey || event.metaKey) return;
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (step) goTo(view.position + step);
  else if (event.key === "/") $("search").focus();
  else return;
  event.preventDefault();
});

view.selected = data.opinions.at(-1) ?? data.memories.findLast((memory) => stateOf(memory) === "active");
drawMarks();
goTo(END);
