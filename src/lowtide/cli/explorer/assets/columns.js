// One stage's column: a heading that counts its changes, its rows, and an overview beside the scroll bar.

const CHANGES = { added: "+", changed: "~", moved: "↕", removed: "−" };
const LANGUAGES = { llvm: "LLVM IR", stg: "STG", cmm: "Cmm" };
const CHARACTER_WIDTH = 7.25;

class ColumnView {
  constructor(column, explorer) {
    this.column = column;
    this.marks = NOTHING;
    this.inSight = false;
    this.updates = new Map();
    this.list = new RowList(
      `The code after ${column.stage}`,
      (row) => rowElement(row, this.marks),
      (row, name, height) => explorer.pickRow(this, row, name, height),
    );
    this.heading = element("div", "heading", element("h2", "", column.stage));
    this.heading.onclick = () => explorer.activate(column.index, this);
    this.overview = element("canvas", "overview");
    this.element = element("section", `column ${column.language}`, this.heading, this.list.element, this.overview);
    this.element.style.width = `${widthFor(column.lines)}px`;
    this.element.dataset.stage = column.stage;
    this.whenSeen("heading", () => this.fillHeading());
    new IntersectionObserver((entries) => {
      this.inSight = entries.at(-1).isIntersecting;
      if (this.inSight) this.catchUp();
    }, { root: byId("columns") }).observe(this.element);
  }

  // Work on a column waits until it is in sight, and then only the latest update of each kind is done.
  whenSeen(kind, update) {
    this.updates.set(kind, update);
    if (this.inSight) this.catchUp();
  }

  catchUp() {
    if (!this.updates.size) return;
    for (const update of this.updates.values()) update();
    this.updates.clear();
    this.list.refresh();
    this.paintOverview();
  }

  fillHeading() {
    const { language, lines, withRemoved } = this.column;
    for (const [change, sign] of Object.entries(CHANGES)) {
      const count = withRemoved.filter((row) => row.change === change).length;
      const tip = `Go to the next line that was ${change}`;
      if (count) this.heading.append(button(change, tip, () => this.next(change), sign + count));
    }
    this.heading.append(
      element("small", "", LANGUAGES[language] ?? plural(lines.length, "line")),
      button("pin", "Keep this column in sight while the others scroll", () => this.pin(), "pin"),
    );
    this.setActive(this.element.classList.contains("active"));
  }

  // Tab stops only in the active column.
  setActive(isActive) {
    this.element.classList.toggle("active", isActive);
    for (const stop of [this.list.element, ...this.heading.querySelectorAll("button")]) stop.tabIndex = isActive ? 0 : -1;
  }

  pin() {
    const other = this.element.parentNode.querySelector(".column.kept");
    if (other !== this.element) other?.classList.remove("kept");
    const isKept = this.element.classList.toggle("kept");
    this.element.parentNode.style.scrollPaddingLeft = `${isKept ? this.element.offsetWidth : 0}px`;
  }

  next(change) {
    const { rows } = this.list;
    const after = rows.findIndex((row, index) => index > this.visited && row.change === change);
    this.visited = after < 0 ? rows.findIndex((row) => row.change === change) : after;
    this.list.scrollTo(this.visited);
  }

  filter(onlyChanges) {
    this.whenSeen("filter", () => {
      const { withRemoved, isCompared } = this.column;
      const blocks = new Set(withRemoved.filter((row) => row.change).map((row) => row.block));
      const isKept = (row) => row.change || (row.line.kind === "label" && blocks.has(row.block));
      this.visited = -1;
      this.list.show(onlyChanges && isCompared ? withRemoved.filter(isKept) : withRemoved);
    });
  }

  // Scrolls to the first of the `places` that the column has.
  mark(marks, places, height) {
    this.whenSeen("mark", () => {
      this.marks = marks;
      places.some((place) => this.list.reveal(place, height));
    });
  }

  paintOverview() {
    const { rows } = this.list;
    const canvas = Object.assign(this.overview, { width: 1, height: 400 });
    const pen = canvas.getContext("2d");
    if (rows.length * ROW_HEIGHT < innerHeight) return;
    const style = getComputedStyle(document.documentElement);
    const colours = new Map([...Object.keys(CHANGES), "ink"].map((name) => [name, style.getPropertyValue(`--${name}`)]));
    const isChosen = ({ line }) => hasAny(this.marks.names, line.defines) || hasAny(this.marks.names, line.uses);
    const bands = new Map();
    rows.forEach((row, index) => {
      const colour = this.marks.names.size ? isChosen(row) && "ink" : row.change;
      if (colour) bands.set(Math.floor((index / rows.length) * canvas.height), colour);
    });
    pen.globalAlpha = 0.6;
    for (const [y, colour] of bands) {
      pen.fillStyle = colours.get(colour);
      pen.fillRect(0, y, 1, Math.ceil(canvas.height / rows.length));
    }
  }
}

// Wide enough for nearly every line.
function widthFor(lines) {
  const lengths = Uint32Array.from(lines.slice(0, 500), (line) => line.text.length).sort();
  return Math.min(Math.max(lengths[Math.floor(0.94 * lengths.length)], 38), 56) * CHARACTER_WIDTH + 44;
}
