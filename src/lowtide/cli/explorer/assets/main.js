// The page as a whole: which function is open, which column is active, and which value is chosen.

const PANES = { flow: FlowPane, nodes: NodePane, registers: RegisterPane, remarks: RemarkPane };
const HINT = "Click a value or a block to follow it. Or use ← → for stages, ↑ ↓ for lines, Enter to choose and Esc to let go.";

class Explorer {
  constructor({ title, details, whyNoGraphs, functions }) {
    Object.assign(this, { whyNoGraphs, functions, paneName: "flow" });
    document.title = `${title} · Lowtide explorer`;
    byId("title").textContent = title;
    byId("details").textContent = details;
    functions.forEach(({ name }, index) => byId("functions").add(new Option(name, index)));
    byId("functions").onchange = ({ target }) => { location.hash = target.value; };
    onhashchange = () => this.open();
    byId("only-changes").onchange = () => this.filter();
    onKeys(byId("search"), { Enter: () => this.search(byId("search").value) });
    for (const tab of byId("tabs").children) tab.onclick = () => this.showPane(tab.dataset.pane);
    document.addEventListener("keydown", (event) => this.onKey(event));
    const divider = byId("divider");
    const widen = (pixels) => { byId("side").style.width = `${byId("side").offsetWidth + pixels}px`; };
    onKeys(divider, { ArrowLeft: () => widen(40), ArrowRight: () => widen(-40) });
    divider.onpointerdown = ({ pointerId }) => divider.setPointerCapture(pointerId);
    divider.onpointermove = ({ buttons, clientX }) => {
      if (buttons) byId("side").style.width = `${innerWidth - clientX}px`;
    };
  }

  // The function that the address names by its number, or else the largest.
  async open() {
    const largest = this.functions.reduce((best, other) => (other.size > best.size ? other : best));
    const chosen = this.functions[Number.parseInt(location.hash.slice(1))] ?? largest;
    this.wanted = chosen;
    const history = await loadHistory(chosen.data);
    if (this.wanted !== chosen) return;
    Object.assign(this, { history, marks: [], active: 0, found: null });
    byId("functions").value = this.functions.indexOf(chosen);
    this.views = history.columns.map((column) => new ColumnView(column, this));
    byId("columns").replaceChildren(...this.views.map((view) => view.element));
    if (history.columns.at(-1).language !== "assembly") {
      byId("columns").append(element("p", "note", "No code was made: every call was inlined, or nothing needs it here."));
    }
    this.listStages();
    this.filter();
    this.showPane(this.paneName);
    this.activate(0);
    byId("story").textContent = HINT;
    document.body.dataset.function = chosen.name;
  }

  listStages() {
    const { columns, idle } = this.history;
    const chips = columns.map(({ stage, language, index }) => button(language, "", () => this.activate(index), stage));
    const rest = Object.assign(element("span", "", `+${idle.length} idle`), { title: `These changed nothing: ${idle.join(", ")}` });
    byId("stages").replaceChildren(...chips, rest);
  }

  filter() {
    for (const view of this.views) view.filter(byId("only-changes").checked);
  }

  showPane(name) {
    this.paneName = name;
    for (const tab of byId("tabs").children) tab.setAttribute("aria-selected", tab.dataset.pane === name);
    this.pane = new PANES[name](this);
    byId("pane").replaceChildren(this.pane.element);
    this.pane.update();
  }

  activate(index, source) {
    this.active = Math.min(Math.max(index, 0), this.views.length - 1);
    this.views.forEach((view, at) => {
      const chip = byId("stages").children[at];
      chip.classList.toggle("active", at === this.active);
      chip.tabIndex = at === this.active ? 0 : -1;
      view.setActive(at === this.active);
    });
    if (!(source instanceof ColumnView)) {
      this.views[this.active - 1]?.element.scrollIntoView({ inline: "start" }); // so that before and after are seen
      this.views[this.active].element.scrollIntoView({ inline: "nearest" });
    }
    this.pane.update(source);
  }

  // The focus goes along, if it is on a column or on a stage's name.
  step(by) {
    const focus = document.activeElement;
    this.activate(this.active + by);
    if (byId("stages").contains(focus)) byId("stages").children[this.active].focus();
    else if (byId("columns").contains(focus)) this.focusColumn();
  }

  focusColumn() {
    this.views[this.active].catchUp();
    this.views[this.active].list.element.focus({ preventScroll: true });
  }

  marksOf(column) {
    return this.marks[column.index] ?? NOTHING;
  }

  // A line that has gone belongs to the column before.
  pickRow(view, row, name, height) {
    const { index } = view.column;
    this.pick(row.change === "removed" ? index - 1 : index, nameIn(row, name), { source: view, height, active: index });
  }

  // Every column but the `source` scrolls to the value, or failing that to its block, at one height.
  pick(start, name, { source, height, active = start } = {}) {
    const { columns } = this.history;
    this.marks = name ? follow(columns, start, [name]) : [];
    const home = columns[start].rows.find(({ line }) => line.defines.includes(name));
    const blocks = home?.block ? follow(columns, start, [home.block]) : [];
    this.views.forEach((view, at) => {
      const marks = this.marksOf(view.column);
      view.mark(marks, view === source ? [] : [marks, blocks[at] ?? NOTHING], height);
    });
    const facts = home ? [home.line.origin, ...lifeOf(columns, this.marks, start)].filter(Boolean) : [];
    byId("story").replaceChildren(...(home ? [codeOf(home.line), facts.join("  ›  ")] : [HINT]));
    this.activate(active, source);
  }

  // A name's definition, or else the next line that has the text. The active column is searched first.
  search(text) {
    const views = [...this.views.slice(this.active), ...this.views.slice(0, this.active)];
    const isNamed = ({ line }) => line.defines.includes(text) || line.defines.includes(`%${text}`);
    for (const view of text ? views : []) {
      view.catchUp();
      const { rows } = view.list;
      const named = rows.filter(isNamed);
      const hits = named.length ? named : rows.filter(({ line }) => line.text.includes(text));
      if (!hits.length) continue;
      this.found = hits[(hits.indexOf(this.found) + 1) % hits.length];
      view.list.scrollTo(rows.indexOf(this.found));
      this.pickRow(view, this.found, this.found.line.defines.find((name) => name === text || name === `%${text}`));
      this.activate(view.column.index);
      return;
    }
    byId("story").textContent = text ? `Nothing in this function matches “${text}”.` : HINT;
  }

  onKey(event) {
    if (event.key === "Escape" && event.target === byId("search")) this.focusColumn();
    else if (event.key === "Escape") this.pick(this.active, null);
    if (event.target.matches("#search, select") || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key === "/") byId("search").select();
    else if (event.key === "ArrowLeft") this.step(-1);
    else if (event.key === "ArrowRight") this.step(1);
    else if (/^(ArrowUp|ArrowDown|PageUp|PageDown)$/.test(event.key) && !byId("pane").contains(event.target)) this.focusColumn();
    else return;
    event.preventDefault();
  }
}

unpack(byId("data").textContent).then((page) => new Explorer(page).open());
