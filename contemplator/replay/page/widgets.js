// Elements are built here and nowhere else. A string always becomes a text node, never markup.

const $ = (id) => document.getElementById(id);

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children.filter(Boolean));
  return node;
}

function button(className, action, ...children) {
  const node = element("button", className, ...children);
  node.addEventListener("click", action);
  return node;
}

function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

const TONES = new Map([
  ...["user", "agent", "tool", "summary", "signal", "probe", "review", "thread"].map((name) => [name, name]),
  ...Object.entries({ assistant: "agent", context: "agent", shell: "tool", notice: "review" }),
]);

/** The class that gives an item its colour. */
function tone(item) {
  if (item.failed) return "failed";
  if (["event", "render", "range"].includes(item.kind)) return item.kind;
  return TONES.get(item.role ?? item.label) ?? "plain";
}

/** The start of a text, or the part around the first word of the search, with that word marked. */
function excerpt(text) {
  const found = view.words.length ? text.toLowerCase().indexOf(view.words[0]) : -1;
  if (found < 0) return element("span", "text", text.slice(0, 300));
  const start = Math.max(found - 24, 0);
  const end = found + view.words[0].length;
  const before = (start ? "…" : "") + text.slice(start, found);
  return element("span", "text", before, element("mark", "", text.slice(found, end)), text.slice(end, end + 250));
}

function twoLines(heading, text) {
  return element("span", "lines", element("span", "heading", ...heading), text);
}

const badge = (text, className = "") => text && element("span", `state ${className}`, text);
const clock = (item) => item.at && element("time", "", stamp(item.at).slice(11));

/** What is worth a glance besides an item's state. */
function marksOf(item) {
  return [
    badge(lossOf(item), "lost"),
    item.rule && badge("rule"),
    item.edits?.some(exists) && badge("edited by the host"),
    item.outcome && badge(item.outcome, item.failed ? "lost" : ""),
  ];
}

/** A list opens its own rows. Elsewhere, pass the row to `linkTo`. */
function itemRow(item, gutter) {
  const state = stateOf(item);
  const heading = [
    element("span", `label ${tone(item)}`, item.label),
    item.kind !== "render" && element("code", "", item.subject || item.id),
    item.kind === "digest" && element("span", "", "digest"),
    item.concern && element("span", "", item.concern.replace("_", " ")),
    state !== "active" && badge(state),
    ...marksOf(item),
    clock(item),
  ];
  const text = item.kind === "render" && !view.words.length ? tally(item) : item.text;
  const row = element("button", "row", gutter, twoLines(heading, excerpt(text)));
  row.classList.toggle("faded", isFaded(item));
  row.classList.toggle("selected", item === view.selected);
  row.classList.toggle("linked", Boolean(view.selected?.below.includes(item) || view.selected?.above.includes(item)));
  return row;
}

function linkTo(item, node = element("button", "link id", item.id)) {
  node.addEventListener("click", () => select(item));
  return node;
}

function tally(render) {
  if (!render.text) return render.detail;
  const count = (groups) => Object.values(groups).reduce((sum, ids) => sum + ids.length, 0);
  const counts = {
    shown: render.shown.length,
    merged: count(render.merged),
    folded: count(render.folded),
    "left out": render.left_out.length,
    "still in the context": render.in_context.length,
  };
  const parts = Object.entries(counts).filter(([, size]) => size);
  return parts.map(([how, size]) => `${number(size)} ${how}`).join(", ") || "no memories";
}
