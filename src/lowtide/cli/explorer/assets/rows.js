// A scrolling list that makes elements only for the rows in sight, since a function may have tens of thousands.

const ROW_HEIGHT = 18;
const SPARE_ROWS = 8;

class RowList {
  // `draw` makes a row's element, and `pick` is given a row that is clicked and the name under the pointer.
  constructor(label, draw, pick) {
    Object.assign(this, { draw, pick, rows: [], first: 0, cursor: 0, presses: 0 });
    this.content = element("div");
    this.element = Object.assign(element("div", "rows", this.content), { tabIndex: 0, role: "group", ariaLabel: label });
    onKeys(this.element, {
      ArrowUp: () => this.moveCursor(this.cursor - 1),
      ArrowDown: () => this.moveCursor(this.cursor + 1),
      PageUp: () => this.moveCursor(this.cursor - this.rowsInSight()),
      PageDown: () => this.moveCursor(this.cursor + this.rowsInSight()),
      Home: () => this.moveCursor(0),
      End: () => this.moveCursor(Infinity),
      Enter: () => this.pickAtCursor(),
      " ": () => this.pickAtCursor(),
    });
    this.element.onscroll = () => this.refresh();
    this.element.onclick = ({ target }) => {
      const clicked = target.closest(".row");
      if (!clicked || !getSelection().isCollapsed) return;
      this.cursor = this.first + [...this.content.children].indexOf(clicked);
      this.presses = 0;
      pick(this.rows[this.cursor], target.dataset.name, this.heightOfCursor());
    };
  }

  moveCursor(index) {
    this.cursor = Math.max(Math.min(index, this.rows.length - 1), 0);
    this.presses = 0;
    const lowest = this.element.clientHeight - ROW_HEIGHT;
    this.scrollTo(this.cursor, Math.max(Math.min(this.heightOfCursor(), lowest), 0));
  }

  // Each press picks the next of the names on the cursor's line.
  pickAtCursor() {
    const row = this.rows[this.cursor];
    if (!row) return;
    const names = [...new Set([...row.line.defines, ...row.line.uses])];
    this.pick(row, names[this.presses++ % names.length], this.heightOfCursor());
  }

  heightOfCursor() {
    return this.cursor * ROW_HEIGHT - this.element.scrollTop;
  }

  rowsInSight() {
    return Math.floor(this.element.clientHeight / ROW_HEIGHT) - 1;
  }

  show(rows) {
    const height = rows.length * ROW_HEIGHT;
    this.cursor = Math.max(rows.indexOf(this.rows[this.cursor]), 0);
    this.rows = rows;
    this.content.style.height = `calc(${height}px + ${height < byId("columns").clientHeight - 40 ? 0 : 50}%)`;
    this.refresh();
  }

  refresh() {
    this.first = Math.max(this.topIndex() - SPARE_ROWS, 0);
    const shown = this.rows.slice(this.first, this.first + Math.max(innerHeight, screen.height) / ROW_HEIGHT + 2 * SPARE_ROWS);
    this.content.style.paddingTop = `${this.first * ROW_HEIGHT}px`;
    this.content.replaceChildren(...shown.map((row, offset) => this.draw(row, this.first + offset)));
    this.content.children[this.cursor - this.first]?.classList.add("cursor");
  }

  topIndex() {
    return Math.floor(this.element.scrollTop / ROW_HEIGHT);
  }

  // Puts the cursor on a row, and that row so many pixels from the top.
  scrollTo(index, height = 4 * ROW_HEIGHT) {
    this.cursor = index;
    this.element.scrollTop = index * ROW_HEIGHT - height;
    this.refresh();
  }

  // To the chosen value's definition, or else to a use of it. Says whether there is either.
  reveal(marks, height) {
    const find = (role) => this.rows.findIndex(({ line }) => roleOf(line, marks) === role);
    const definition = find("self");
    const index = definition < 0 ? find("user") : definition;
    if (index >= 0) this.scrollTo(index, height);
    return index >= 0;
  }
}

function rowElement({ line, change, was }, marks) {
  const role = change === "removed" ? "" : roleOf(line, marks);
  const row = element("div", `row ${line.kind} ${change} ${role}`, codeOf(line, marks.names));
  row.title = [line.text.trim(), was && `was: ${was}`, line.origin].filter(Boolean).join("\n");
  return row;
}

// Clicking a line beside its names picks what it defines.
function nameIn({ line }, name) {
  return name ?? line.defines[0] ?? line.uses[0];
}
