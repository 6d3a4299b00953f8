// Unpack what page.py wrote, and work out what each stage changed.

async function unpack(base64) {
  const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
}

async function loadHistory(packed) {
  const data = await unpack(packed);
  const lines = data.lines.map(([text, key, defines, uses, kind, origin, caption]) => (
    { text, key, defines, uses, kind, origin, caption }
  ));
  const drawings = data.drawings.map(([layout, keys, own]) => ({ layout: data.layouts[layout], keys, own }));
  const columns = [];
  for (const column of data.columns) columns.push(new Column(column, columns.at(-1), lines, drawings));
  return { columns, idle: data.idle, remarks: data.remarks };
}

// A row is a line in one column, with the label of its block and how it has changed. A large function has hundreds
// of thousands, so a column's rows are made only when they are first wanted.
class Column {
  #rows;
  #withRemoved;

  constructor(data, before, lines, drawings) {
    Object.assign(this, data);
    this.before = before;
    this.index = before ? before.index + 1 : 0;
    this.isCompared = before?.language === this.language && before.stage !== "input";
    this.lines = data.lines.map((number) => lines[number]);
    this.became = new Map(data.became);
    this.flow = drawings[data.flow];
    this.nodes = data.nodes.map((number) => drawings[number]);
  }

  get rows() {
    this.#make();
    return this.#rows;
  }

  get withRemoved() {
    this.#make();
    return this.#withRemoved;
  }

  rowWith(key) {
    this.#make();
    return this.byKey.get(key);
  }

  #make() {
    if (this.#rows) return;
    this.#rows = rowsOf(this.lines);
    this.byKey = new Map(this.#rows.map((row) => [row.line.key, row]));
    this.#withRemoved = this.isCompared ? compare(rowsOf(this.before.lines), this) : this.#rows;
  }
}

function rowsOf(lines) {
  let [block, follows] = ["", ""];
  return lines.map((line) => {
    if (line.kind === "label") [block, follows] = [line.key, block];
    return { line, block, follows, change: "", was: "" };
  });
}

// Marks the column's rows, and gives them with each that has gone put back after its old neighbour.
function compare(oldRows, column) {
  const goneAfter = new Map([[null, []]]);
  let neighbour = null;
  for (const row of column.rows) row.change = "added";
  for (const old of oldRows) {
    const row = column.rowWith(old.line.key);
    if (!row) {
      if (!goneAfter.has(neighbour)) goneAfter.set(neighbour, []);
      goneAfter.get(neighbour).push(Object.assign(old, { change: "removed" }));
      continue;
    }
    row.change = changeBetween(old, row, column.stage);
    if (row.change === "changed") row.was = old.line.text;
    if (row.block === old.block) neighbour = old.line.key;
  }
  const rows = goneAfter.get(null);
  for (const row of column.rows) {
    rows.push(row);
    for (const gone of goneAfter.get(row.line.key) ?? []) rows.push(gone);
  }
  return rows;
}

// Allocation changes the text of every line, and only layout means anything by the order of the blocks.
function changeBetween(old, row, stage) {
  if (old.line.text !== row.line.text && stage !== "allocate") return "changed";
  const isReordered = stage === "layout" && row.line.kind === "label" && old.follows !== row.follows;
  return old.block !== row.block || isReordered ? "moved" : "";
}
