// Tabs over one list, of which only the rows in sight exist. The tabs, the filter and the list are one Tab stop each.

const ROW = 48; // pixels, as in page.css
const ALL = "All";

/**
 * A tab has a `name`, `items()` and `empty`. It may have `filters`, `counts(item)`, `row(item)`, `open(item)`
 * and `current()`.
 */
class Pane {
  constructor(name, tabs) {
    this.name = name;
    this.box = $(name);
    this.menu = $(`${name}-filter`);
    this.tabs = tabs;
    this.choose();
    this.items = [];
    this.cursor = null;
    this.rows = new Map();
    this.sheet = this.box.appendChild(element("div", "sheet"));
    this.notice = this.box.appendChild(element("p", "empty"));
    for (const tab of tabs) {
      tab.count = element("small", "");
      tab.button = $(`${name}-tabs`).appendChild(button("", () => this.show(tab.name), tab.name, tab.count));
      tab.button.setAttribute("role", "tab");
    }
    $(`${name}-tabs`).addEventListener("keydown", (event) => this.onTabKey(event));
    this.menu.addEventListener("change", () => this.show(this.tab.name, this.menu.value));
    this.box.addEventListener("keydown", (event) => this.onListKey(event));
    this.box.addEventListener("scroll", () => this.draw());
    new ResizeObserver(() => this.draw()).observe(this.box);
  }

  /** An unknown name gives the first tab, or no filter. */
  choose(tabName, filter) {
    this.tab = this.tabs.find((tab) => tab.name === tabName) ?? this.tabs[0];
    this.filter = Object.keys(this.tab.filters ?? {}).includes(filter) ? filter : ALL;
  }

  show(tabName, filter) {
    this.choose(tabName, filter);
    this.refresh({ follows: true });
    remember();
  }

  /** If it `follows`, no rows are drawn at the place that it is about to leave. */
  refresh({ follows } = {}) {
    for (const tab of this.tabs) {
      const items = tab.items();
      tab.count.textContent = number(tab.counts ? items.filter(tab.counts).length : items.length);
      tab.button.setAttribute("aria-selected", tab === this.tab);
      tab.button.tabIndex = tab === this.tab ? 0 : -1;
      if (tab === this.tab) this.applyFilter(items);
    }
    this.sheet.style.height = `${this.items.length * ROW}px`;
    const isNarrowed = view.words.length || this.filter !== ALL;
    this.notice.textContent = this.items.length ? "" : isNarrowed ? "Nothing matches." : this.tab.empty;
    this.rows.clear();
    this.sheet.replaceChildren();
    if (follows) this.follow();
    else this.draw();
  }

  /** The menu offers the filters that would find something. */
  applyFilter(items) {
    const found = Object.entries(this.tab.filters ?? {}).map(([name, test]) => [name, items.filter(test)]);
    const offered = new Map([[ALL, items], ...found.filter(([name, some]) => some.length || name === this.filter)]);
    this.menu.replaceChildren(...[...offered].map(([name, some]) => new Option(`${name} (${number(some.length)})`, name)));
    this.menu.value = this.filter;
    this.menu.disabled = !this.tab.filters;
    this.menu.classList.toggle("narrowed", this.filter !== ALL);
    this.items = offered.get(this.filter);
  }

  open(item, gesture) {
    this.cursor = item;
    this.box.focus({ preventScroll: true });
    (this.tab.open ?? select)(item, gesture);
    this.reveal(item);
  }

  /** Opens the first item that the search found, in this tab or else in another. False if there is none. */
  openFirst() {
    const other = !this.items.length && this.tabs.find((tab) => tab.items().length);
    if (other) this.show(other.name);
    if (this.items.length) this.open(this.items[0]);
    return this.items.length > 0;
  }

  onTabKey(event) {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!step || hasModifier(event)) return;
    event.preventDefault();
    this.show(this.tabs.at((this.tabs.indexOf(this.tab) + step) % this.tabs.length).name);
    this.tab.button.focus();
  }

  onListKey(event) {
    const [page, all] = [Math.floor(this.box.clientHeight / ROW), this.items.length];
    const step = { ArrowUp: -1, ArrowDown: 1, PageUp: -page, PageDown: page, Home: -all, End: all }[event.key];
    if (event.key === "Enter") $("detail").focus();
    if (!step || !all || hasModifier(event)) return;
    event.preventDefault();
    const from = this.items.indexOf(this.cursor);
    const start = from >= 0 ? from : Math.ceil(this.box.scrollTop / ROW) - Math.sign(step);
    this.open(this.items[Math.min(Math.max(start + step, 0), all - 1)], "list keys");
  }

  /** Scroll to the first hit of a search, or to where things are happening: the tab's own choice, or else the end. */
  follow() {
    const index = this.items.indexOf(this.tab.current?.());
    const bottom = (index < 0 ? this.items.length : index + 3) * ROW;
    this.box.scrollTop = view.words.length && index < 0 ? 0 : bottom - this.box.clientHeight;
    this.draw();
  }

  reveal(item) {
    const top = this.items.indexOf(item) * ROW;
    if (top < 0) return;
    this.cursor = item;
    const { scrollTop, clientHeight } = this.box;
    const isFar = top + 2 * ROW <= scrollTop || top >= scrollTop + clientHeight + ROW;
    const nearest = Math.min(Math.max(scrollTop, top + ROW - clientHeight), top);
    this.box.scrollTop = isFar ? top - (clientHeight - ROW) / 2 : nearest;
    this.box.setAttribute("aria-activedescendant", `${this.name}-${top / ROW}`);
    this.draw();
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
      const item = this.items[index];
      const row = Object.assign((this.tab.row ?? itemRow)(item), { id: `${this.name}-${index}`, tabIndex: -1 });
      row.setAttribute("role", "option");
      row.setAttribute("aria-selected", row.classList.contains("selected"));
      row.addEventListener("click", () => this.open(item));
      row.style.top = `${index * ROW}px`;
      this.sheet.insertBefore(row, this.rows.get(index + 1) ?? null);
      this.rows.set(index, row);
    }
  }
}

const hasModifier = (event) => event.altKey || event.ctrlKey || event.metaKey;
