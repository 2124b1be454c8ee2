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

/** The class that gives an item its colour. */
function tone(item) {
  if (item.failed) return "failed";
  const name = item.role ?? item.label;
  return { assistant: "agent", context: "agent", shell: "tool", notice: "review" }[name] ?? name;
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

function itemRow(item, gutter) {
  const state = stateOf(item);
  const heading = [
    element("span", `label ${tone(item)}`, item.label),
    element("code", "", item.id),
    item.kind === "digest" && element("span", "", "digest"),
    state && state !== "active" && element("span", "state", state),
    element("time", "", stamp(item.at).slice(11)),
  ];
  const row = button("row", () => select(item), gutter, twoLines(heading, excerpt(item.text)));
  row.classList.toggle("faded", isFaded(item));
  row.classList.toggle("selected", item === view.selected);
  row.classList.toggle("linked", Boolean(view.selected?.below.includes(item) || view.selected?.above.includes(item)));
  return row;
}

const ROW = 48; // pixels, as in page.css

/** Tabs over one list, of which only the rows in sight exist. A tab has a name, items(), row() and `empty`. */
class Pane {
  constructor(name, tabs) {
    this.box = $(name);
    this.tabs = tabs;
    this.tab = tabs[0];
    this.items = [];
    this.rows = new Map();
    this.sheet = this.box.appendChild(element("div", "sheet"));
    this.notice = this.box.appendChild(element("p", "empty"));
    for (const tab of tabs) {
      tab.count = element("small", "");
      tab.button = $(`${name}-tabs`).appendChild(button("", () => this.open(tab), tab.name, tab.count));
      tab.button.setAttribute("role", "tab");
    }
    this.box.addEventListener("scroll", () => this.draw());
    new ResizeObserver(() => this.draw()).observe(this.box);
  }

  open(tab) {
    this.tab = tab;
    this.refresh();
    this.follow();
  }

  refresh() {
    for (const tab of this.tabs) {
      const items = tab.items();
      tab.count.textContent = number(items.length);
      tab.button.setAttribute("aria-selected", tab === this.tab);
      if (tab === this.tab) this.items = items;
    }
    this.sheet.style.height = `${this.items.length * ROW}px`;
    this.notice.textContent = this.items.length ? "" : view.words.length ? "Nothing matches." : this.tab.empty;
    const focused = [...this.rows].find(([, row]) => row === document.activeElement);
    this.rows.clear();
    this.sheet.replaceChildren();
    this.draw();
    this.rows.get(focused?.[0])?.focus({ preventScroll: true });
  }

  /** Scroll to where things are happening: the tab's own choice, or else the end. */
  follow() {
    const index = this.items.indexOf(this.tab.current?.());
    this.box.scrollTop = (index < 0 ? this.items.length : index + 3) * ROW - this.box.clientHeight;
    this.draw();
  }

  reveal(item) {
    const top = this.items.indexOf(item) * ROW;
    const { scrollTop, clientHeight } = this.box;
    if (top >= 0 && (top + ROW <= scrollTop || top >= scrollTop + clientHeight)) {
      this.box.scrollTop = top - clientHeight / 2;
      this.draw();
    }
  }

  draw() {
    const first = Math.max(Math.floor(this.box.scrollTop / ROW) - 5, 0);
    const stop = Math.min(first + Math.ceil(this.box.clientHeight / ROW) + 11, this.items.length);
    for (const [index, row] of this.rows) {
      if (index >= first && index < stop) continue;
      row.remove();
      this.rows.delete(index);
    }
    for (let index = stop - 1; index >= first; index--) {
      if (this.rows.has(index)) continue;
      const row = this.tab.row(this.items[index]);
      row.style.top = `${index * ROW}px`;
      this.sheet.insertBefore(row, this.rows.get(index + 1) ?? null);
      this.rows.set(index, row);
    }
  }
}
