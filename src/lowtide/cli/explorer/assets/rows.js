// A scrolling list that makes elements only for the rows in sight, since a function may have tens of thousands.

const ROW_HEIGHT = 18;
const SPARE_ROWS = 8;

class RowList {
  // `draw` makes a row's element, and `pick` is given a row that is clicked and the name under the pointer.
  constructor(draw, pick) {
    this.draw = draw;
    this.rows = [];
    this.first = 0;
    this.content = element("div");
    this.element = element("div", "rows", this.content);
    this.element.onscroll = () => this.refresh();
    this.element.onclick = ({ target }) => {
      const clicked = target.closest(".row");
      if (!clicked || !getSelection().isCollapsed) return;
      const row = this.rows[this.first + [...this.content.children].indexOf(clicked)];
      pick(row, target.dataset.name, clicked.getBoundingClientRect().top - this.element.getBoundingClientRect().top);
    };
  }

  show(rows) {
    const height = rows.length * ROW_HEIGHT;
    this.rows = rows;
    this.content.style.height = `calc(${height}px + ${height < byId("columns").clientHeight - 40 ? 0 : 50}%)`;
    this.refresh();
  }

  refresh() {
    this.first = Math.max(this.topIndex() - SPARE_ROWS, 0);
    const shown = this.rows.slice(this.first, this.first + Math.max(innerHeight, screen.height) / ROW_HEIGHT + 2 * SPARE_ROWS);
    this.content.style.paddingTop = `${this.first * ROW_HEIGHT}px`;
    this.content.replaceChildren(...shown.map((row, offset) => this.draw(row, this.first + offset)));
  }

  topIndex() {
    return Math.floor(this.element.scrollTop / ROW_HEIGHT);
  }

  // Puts a row so many pixels from the top.
  scrollTo(index, height = 4 * ROW_HEIGHT) {
    this.element.scrollTop = index * ROW_HEIGHT - height;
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
