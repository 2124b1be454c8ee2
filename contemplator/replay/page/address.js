// The view in the page's address, so that a link, Back and a reload all lead to it.

const SETTLE_MS = 200; // browsers limit how often the address may change

const ITEMS_BY_KIND = {
  entry: (id) => entries.get(id),
  event: (id) => events[Number(id) - 1],
  compaction: (id) => renders.find((render) => render.id === id),
  id: (id) => made.get(id) ?? ranges.get(id),
};
const parameterOf = (item) => ({ entry: "entry", event: "event", render: "compaction" })[item.kind] ?? "id";

function address() {
  const values = new URLSearchParams({ at: view.position });
  if (view.selected) values.set(parameterOf(view.selected), view.selected.id);
  if (view.query) values.set("q", view.query);
  for (const pane of [left, middle]) {
    if (pane.tab !== pane.tabs[0]) values.set(pane.name, pane.tab.name);
    if (pane.filter !== ALL) values.set(`${pane.name}-filter`, pane.filter);
  }
  return `#${values}`;
}

const visits = { gesture: undefined, timer: 0 };

/** Adds the view to the browser's history. A `gesture`, such as typing or dragging, is one step there. */
function remember(gesture) {
  clearTimeout(visits.timer);
  const write = () => {
    if (address() === location.hash) return;
    if (gesture && gesture === visits.gesture) history.replaceState(null, "", address());
    else history.pushState(null, "", address());
    visits.gesture = gesture;
  };
  if (gesture && gesture === visits.gesture) visits.timer = setTimeout(write, SETTLE_MS);
  else write();
}

/** With no address, the latest probe is selected, or else what the agent last got. */
function restore() {
  clearTimeout(visits.timer);
  visits.gesture = undefined;
  const values = new URLSearchParams(location.hash.slice(1));
  setPosition(values.has("at") ? Number(values.get("at")) : END);
  setQuery(values.get("q") ?? "");
  $("search").value = view.query;
  const kind = Object.keys(ITEMS_BY_KIND).find((name) => values.has(name));
  const usual = location.hash ? null : (data.opinions.at(-1) ?? lastCompaction() ?? renders.at(-1));
  view.selected = kind ? ITEMS_BY_KIND[kind](values.get(kind)) : usual;
  for (const pane of [left, middle]) pane.choose(values.get(pane.name), values.get(`${pane.name}-filter`));
  $("detail").scrollTop = 0;
  redraw({ follows: true });
  revealSelected();
}
