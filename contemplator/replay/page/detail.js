// Everything about the selected item, as of the current position.

const LINKS_AT_A_TIME = 20;

/** A word that is safe to paste into a shell. */
const quoted = (word) => (/^[\w.:-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

function part(title, ...content) {
  return content.some(Boolean) && element("section", "", element("h2", "", title), ...content);
}

function links(items) {
  if (!items.length) return null;
  const box = element("div", "links");
  const extend = (from) => {
    const stop = from + LINKS_AT_A_TIME;
    box.append(...items.slice(from, stop).map((item) => itemRow(item)));
    if (stop >= items.length) return;
    const more = button("link", () => (more.remove(), extend(stop)), `Show more of ${number(items.length)}`);
    box.append(more);
  };
  extend(0);
  return box;
}

function originOf(item) {
  const run = runs.get(item.run);
  if (run) {
    const price = run.usd ? `, $${run.usd.toFixed(4)}` : "";
    return `The ${run.role}, with ${run.models.join(", ")}: ${plural(run.calls, "call")}, ${plural(run.tokens, "token")}${price}.`;
  }
  if (item.run) return data.parent ? `A run in the parent session, ${data.parent}.` : "A run that this log does not hold.";
  return ["digest", "signal", "probe"].includes(item.kind) ? "Code, with no model." : "Imported with the session's file.";
}

function lifeOf(item) {
  const turns = item.life.map(([position, state, by]) => {
    const others = by.map((id) => made.get(id)).filter(Boolean);
    return element(
      "li",
      position > view.position ? "faded" : "",
      button("link position", () => goTo(position), `event ${position}`),
      element("span", "", others.length ? `${state} →` : state),
      ...others.map((other) => button("link id", () => select(other), other.id)),
    );
  });
  return element("ol", "life", ...turns);
}

function describe(item) {
  const isEntry = item.kind === "entry";
  const state = stateOf(item);
  const facts = [`${stamp(item.at)} UTC`, item.tokens && plural(item.tokens, "token")];
  if (item.kind === "observation") facts.push(`${item.relevance} relevance`, item.retention);
  const command = item.run && item.kind !== "review request" && `contemplator why ${quoted(data.id)} ${quoted(item.id)}`;
  return [
    element(
      "div",
      "heading",
      element("span", `label ${tone(item)}`, item.kind.startsWith(item.label) ? item.kind : `${item.label} ${item.kind}`),
      element("code", "", item.id),
      state && element("span", "state", state),
      isEntry && button("link", () => goTo(item.position), `event ${item.position}`),
    ),
    element("p", isEntry && tone(item) !== "user" ? "body verbatim" : "body", item.text),
    element("small", "", facts.filter(Boolean).join(" · ")),
    item.reason && ["no proposal", "stopped"].includes(state) && part("Outcome", element("p", "body", item.reason)),
    part("Citations", graph(item)),
    !isEntry && part("Life", lifeOf(item)),
    !isEntry && part("Made by", element("p", "", originOf(item)), command && element("code", "command", command)),
    part("Rests on", links(item.below)),
    part("Supersedes", links((item.supersedes ?? []).map((id) => made.get(id)).filter(Boolean))),
    part(isEntry ? "Covered by" : "Cited by", links(item.above.filter(exists))),
  ];
}

function drawDetail() {
  const hint = element("p", "empty", "Select an entry, a memory or a probe to see what it rests on, and what became of it.");
  $("detail").replaceChildren(...(view.selected ? describe(view.selected).filter(Boolean) : [hint]));
}
