// The plots and the marks above the slider. They share its axis: the position in the log.

const PLOT_WIDTH = 1000;
const PLOT_HEIGHT = 100;
const percent = (position) => `${(100 * position) / Math.max(END, 1)}%`;

/** Returns a function that moves the plot's cursor to the current position. */
function plot(box, values, nothing) {
  const peak = values.reduce((a, b) => Math.max(a, b), 0);
  const height = (value) => PLOT_HEIGHT * (1 - (0.94 * value) / (peak || 1));
  let line = `M0 ${PLOT_HEIGHT}`;
  values.forEach((value, position) => {
    if (!position || value === values[position - 1]) return;
    line += `H${((PLOT_WIDTH * position) / END).toFixed(1)}V${height(value).toFixed(1)}`;
  });
  line += `H${PLOT_WIDTH}`;
  const future = element("div", "future");
  box.append(
    shape(
      "svg",
      { viewBox: `0 0 ${PLOT_WIDTH} ${PLOT_HEIGHT}`, preserveAspectRatio: "none" },
      shape("path", { class: "area", d: `${line}V${PLOT_HEIGHT}Z` }),
      shape("path", { class: "line", d: line }),
    ),
    future,
    element("small", "", peak ? `peak ${plural(peak, "token")}` : nothing),
  );
  const drag = (event) => {
    const { left, width } = box.getBoundingClientRect();
    if (event.buttons === 1) goTo((END * (event.clientX - left)) / width, "drag");
  };
  box.addEventListener("pointerdown", drag);
  box.addEventListener("pointermove", drag);
  return () => (future.style.left = percent(view.position));
}

function drawMarks() {
  const notable = [...data.memories.filter((memory) => memory.kind === "signal"), ...data.opinions];
  const marks = [
    ...data.compactions.map((check) => ["compaction", check.position, check]),
    ...notable.map((item) => [tone(item), item.position, item]),
  ];
  // Marks that would lie on top of each other are drawn once.
  const apart = new Map(marks.map((mark) => [`${mark[0]} ${Math.round((300 * mark[1]) / END)}`, mark]));
  for (const [kind, position, item] of apart.values()) {
    const mark = button(kind, () => {
      setPosition(position);
      left.refresh({ follows: true });
      select(item);
    });
    mark.title = `${position}: ${captionAt(position)}`;
    mark.tabIndex = -1;
    mark.style.left = percent(position);
    $("marks").append(mark);
  }
}

const cursors = [
  plot($("pool-plot"), series.pool, "no memories"),
  plot($("spend-plot"), series.tokens, "no model was called"),
];

function reservedText(tokens, calls) {
  return calls ? `includes ${number(tokens)} reserved for ${plural(calls, "unanswered call")}` : "";
}

function drawHistory() {
  const { position } = view;
  for (const move of cursors) move();
  $("slider").value = $("position").value = position;
  $("caption").textContent = captionAt(position);
  $("pool-value").textContent = plural(series.pool[position], "token");
  $("pool-note").textContent = plural(series.active[position], "memory", "memories");
  $("spend-value").textContent = plural(series.tokens[position], "token");
  $("spend-note").textContent = series.usd[END] ? `$${series.usd[position].toFixed(4)}` : "";
  $("spend-reserved").textContent = reservedText(series.reserved[position], series.unanswered[position]);
  $("back").disabled = position === 0;
  $("forward").disabled = position === END;
}
