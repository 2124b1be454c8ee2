// Everything about the selected item, as of the current position.

const LINKS_AT_A_TIME = 20;

/** A word that is safe to paste into a shell. */
const quoted = (word) => (/^[\w./:-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

function part(title, ...content) {
  return content.some(Boolean) && element("section", "", element("h2", "", title), ...content);
}

/** Fills a box with a node for each item, some at a time. */
function paged(box, items, nodeOf) {
  const extend = (from) => {
    const stop = from + LINKS_AT_A_TIME;
    box.append(...items.slice(from, stop).map(nodeOf));
    if (stop >= items.length) return;
    const more = button("link", () => (more.remove(), extend(stop)), `Show more of ${number(items.length)}`);
    box.append(more);
  };
  extend(0);
  return box;
}

function links(items) {
  return items.length ? paged(element("div", "links"), items, (item) => linkTo(item, itemRow(item))) : null;
}

function runText(run) {
  const models = run.models.length ? `, with ${run.models.join(", ")}` : "";
  const price = run.usd ? `, $${run.usd.toFixed(4)}` : "";
  const reserved = run.unanswered ? `, which ${reservedText(run.reserved, run.unanswered)}` : "";
  return `The ${run.role}${models}: ${plural(run.calls, "call")}, ${plural(run.tokens, "token")}${price}${reserved}.`;
}

function originOf(item) {
  if (runs.has(item.run)) return runText(runs.get(item.run));
  if (item.run) return data.parent ? `A run in the parent session, ${data.parent}.` : "A run that this log does not hold.";
  return ["digest", "signal", "probe"].includes(item.kind) ? "Code, with no model." : "Imported with the session's file.";
}

/** The `why` command for an item, which runs from any folder. */
function whyOf(item) {
  const words = [data.file || data.id, item.id];
  const options = data.file ? ` --session ${quoted(data.id)}` : "";
  const operands = words.map(quoted).join(" ");
  const looksLikeOption = words.some((word) => word.startsWith("-"));
  const text = looksLikeOption ? `contemplator why${options} -- ${operands}` : `contemplator why ${operands}${options}`;
  const command = element("code", "command", text);
  const copy = button("link", () => navigator.clipboard.writeText(text).then(() => (copy.textContent = "Copied")), "Copy");
  return part("In a terminal", element("div", "copyable", command, navigator.clipboard && copy));
}

const eventLink = (position, className = "") => button(`link ${className}`, () => openEvent(position), `event ${position}`);

function lifeOf(item) {
  return paged(element("ol", "life"), wholeLife(item), ([position, state, by]) => {
    const others = known(by).map((other) => linkTo(other));
    const words = element("span", "", others.length ? `${state} →` : state);
    const className = position > view.position ? "faded" : "";
    return element("li", className, eventLink(position, "position"), words, ...others, clock(eventAt[position]));
  });
}

function placesOf(memory) {
  const having = renders.filter((render) => render.places.has(memory.id));
  const rows = having.map((render) => {
    const { how, into } = render.places.get(memory.id);
    const title = linkTo(render, element("button", "link position", render.label));
    return element("li", exists(render) ? "" : "faded", title, element("span", "", into ? `${how} →` : how), into && linkTo(into));
  });
  return rows.length > 0 && element("ol", "life places", ...rows);
}

function aboutEntry(entry) {
  const asked = entry.asker && linkTo(entry.asker, element("button", "link", `Asked for in entry ${entry.asker.id}`));
  return [
    asked && element("div", "asked", reading(entry.call, "call verbatim"), asked),
    reading(entry.text, tone(entry) === "user" ? "body" : "body verbatim"),
    part("Edited by the host", links(entry.edits)),
    part("Results", links(entry.results)),
    part("Citations", graph(entry)),
    part("Covered by", links(entry.above.filter(exists))),
    whyOf(entry),
  ];
}

function aboutMemory(item) {
  const hasReason = item.reason && ["no proposal", "stopped"].includes(stateOf(item));
  return [
    reading(item.text, "body"),
    hasReason && part("Outcome", reading(item.reason, "body")),
    part("What the agent got", placesOf(item)),
    part("Citations", graph(item)),
    part("Life", lifeOf(item)),
    part("Made by", element("p", "", originOf(item))),
    item.kind !== "review request" && whyOf(item),
    part("Rests on", links(item.below)),
    part("Supersedes", links(known(item.supersedes ?? []))),
    part("Cited by", links(item.above.filter(exists))),
  ];
}

function aboutEvent(event) {
  const { fields, position } = event;
  const rows = Object.entries(fields).flatMap(([name, text]) => [
    element("dt", "", name.replaceAll("_", " ")),
    element("dd", "", entries.has(text) ? linkTo(entries.get(text)) : reading(text, "call")),
  ]);
  const changed = [...made.values()].filter((item) => changedAt(item, position));
  const started = fields.call && data.events.find((other) => other.fields.call === fields.call);
  const run = (started || event).fields.run;
  const calls = new Set(data.events.filter((other) => run && other.fields.run === run).map((other) => other.fields.call));
  const ofRun = data.events.filter(({ fields: its }) => run && (its.run === run || (its.call && calls.has(its.call))));
  return [
    reading(event.text, "body"),
    part("Fields", rows.length > 0 && element("dl", "", ...rows)),
    part("Changed", links(changed)),
    part("Its run", runs.has(run) && element("p", "", runText(runs.get(run))), links(ofRun)),
  ];
}

const lastText = {};

/** A render's text is long, so it is laid out once and stays while the position moves. */
function textOf(render) {
  if (lastText.render !== render || lastText.query !== view.query) {
    Object.assign(lastText, { render, query: view.query, node: reading(render.text, "body verbatim") });
  }
  lastText.node.querySelector(".current")?.classList.remove("current");
  return lastText.node;
}

/** Like replaceChildren, but a node that is already there is left in place. */
function fill(box, nodes) {
  const index = nodes.findIndex((node) => node.parentNode === box);
  if (index < 0) return box.replaceChildren(...nodes);
  for (const child of [...box.children]) if (child !== nodes[index]) child.remove();
  box.prepend(...nodes.slice(0, index));
  box.append(...nodes.slice(index + 1));
}

function aboutRender(render) {
  const note = render.outcome ? `${capitalized(render.outcome)}: ${render.detail}.` : "The agent has not been given this text.";
  return [
    element("p", "tally", render.text && `Memories: ${tally(render)}. `, note),
    render.text && textOf(render),
    part("Folded", links(render.holders)),
    part("Left out", links(known(render.left_out))),
    part("Merged", links(known(Object.values(render.merged).flat()))),
    part("Context kept from", links([entries.get(render.first_kept)].filter(Boolean))),
  ];
}

function aboutRange(range) {
  const held = range.renders.toReversed().map((render) => {
    const text = linkTo(render, element("button", "link", `Read the text of ${render.label}`));
    return part(`${number(render.folded[range.id].length)} folded by ${render.label}`, text, links(known(render.folded[range.id])));
  });
  return [reading(range.text, "body"), ...held, whyOf(range)];
}

const ABOUT = { entry: aboutEntry, event: aboutEvent, render: aboutRender, range: aboutRange };

/** Some events have no time of their own. */
function timeOf(item) {
  if (item.at) return `${stamp(item.at)} UTC`;
  const earlier = events.findLast((other) => other.position <= item.position && other.at);
  return earlier && `after ${stamp(earlier.at)} UTC`;
}

function factsOf(item) {
  const facts = [timeOf(item), item.tokens && plural(item.tokens, "token"), item.cap && `cap ${plural(item.cap, "token")}`];
  if (item.kind === "observation") facts.push(`${item.relevance} relevance`, item.retention);
  if (item.concern) facts.push(`concern: ${item.concern.replace("_", " ")}`, item.at_finish && "asked at the finish");
  return facts.filter(Boolean).join(" · ");
}

function nameOf(item) {
  if (item.kind === "render") return item.label;
  return item.kind.startsWith(item.label) ? item.kind : `${item.label} ${item.kind}`;
}

function toggleWide() {
  const isWide = document.body.classList.toggle("wide");
  $("widen")?.setAttribute("aria-pressed", isWide);
}

/** It stays in sight. Past a long text, it has a link to each part. */
function headOf(item, parts) {
  const widen = Object.assign(button("link", toggleWide, "Wide"), { id: "widen", title: "Use the whole width (w)" });
  widen.setAttribute("aria-pressed", document.body.classList.contains("wide"));
  const isLong = item.text.length > 1200 || item.text.split("\n").length > 20;
  const sections = isLong ? parts.filter((node) => node.matches("section")) : [];
  return element(
    "div",
    "head",
    element(
      "div",
      "heading",
      element("span", `label ${tone(item)}`, nameOf(item)),
      item.kind !== "render" && element("code", "", item.id),
      badge(stateOf(item)),
      ...marksOf(item),
      widen,
    ),
    element(
      "div",
      "facts",
      element("small", "", factsOf(item)),
      item.kind === "entry" && eventLink(item.position),
      Object.assign(button("link", () => nextMatch(1)), { id: "match", title: "Next match (n)" }),
      ...sections.map((node) => button("link", () => node.scrollIntoView(), node.firstChild.textContent)),
    ),
  );
}

function drawDetail() {
  const [box, item] = [$("detail"), view.selected];
  const hadFocus = box.contains(document.activeElement);
  if (item) {
    const parts = (ABOUT[item.kind] ?? aboutMemory)(item).filter(Boolean);
    fill(box, [headOf(item, parts), ...parts]);
    nextMatch(1);
  } else {
    box.replaceChildren(element("p", "empty", "Select anything to see what it rests on, and what became of it."));
  }
  if (hadFocus) box.focus({ preventScroll: true });
}
