// The control-flow graph and the node graph. Graphviz has placed the boxes; this draws, pans and zooms them.

const LEGIBLE = 0.85; // the least scale at which a drawing is first shown
const MARGIN = 16;
const ZOOM = 1.4;
const PAN = 80; // pixels for each press of a key

class GraphPane {
  constructor(explorer) {
    this.explorer = explorer;
    this.caption = element("span");
    this.scene = shape("g", {});
    const arrow = shape(
      "marker",
      { id: "arrow", markerUnits: "userSpaceOnUse", markerWidth: 7, markerHeight: 6, refX: 0.5, refY: 3, orient: "auto" },
      shape("path", { d: "M0 0L7 3L0 6z" }),
    );
    this.svg = shape("svg", { class: "drawing", tabindex: 0, role: "group", "aria-label": "The graph" }, arrow, this.scene);
    const tools = [
      button("", "Zoom in", () => this.zoom(ZOOM), "+"),
      button("", "Zoom out", () => this.zoom(1 / ZOOM), "−"),
      button("", "Show all of it", () => this.frame(0), "Fit"),
    ];
    this.element = element("div", "", element("div", "caption", this.caption, ...tools), this.svg);
    this.view = { x: 0, y: 0, scale: 1 };
    this.listen();
  }

  listen() {
    const pan = (x, y) => () => this.look({ ...this.view, x: this.view.x + x * PAN, y: this.view.y + y * PAN });
    const pick = () => this.explorer.pick(this.column.index, this.drawing.keys[this.cursor], { source: this });
    onKeys(this.svg, {
      ArrowUp: () => this.moveCursor(0, -1),
      ArrowDown: () => this.moveCursor(0, 1),
      ArrowLeft: () => this.moveCursor(-1, 0),
      ArrowRight: () => this.moveCursor(1, 0),
      "Shift+ArrowUp": pan(0, 1),
      "Shift+ArrowDown": pan(0, -1),
      "Shift+ArrowLeft": pan(1, 0),
      "Shift+ArrowRight": pan(-1, 0),
      "+": () => this.zoom(ZOOM),
      "-": () => this.zoom(1 / ZOOM),
      Enter: pick,
      " ": pick,
    });
    let travelled = 0;
    this.svg.onpointerdown = () => { travelled = 0; };
    this.svg.onpointermove = ({ buttons, movementX, movementY }) => {
      if (!buttons) return;
      travelled += Math.hypot(movementX, movementY);
      this.look({ ...this.view, x: this.view.x + movementX, y: this.view.y + movementY });
    };
    this.svg.onclick = ({ target }) => {
      const name = target.closest(".box")?.dataset.name;
      if (name && travelled < 4) this.explorer.pick(this.column.index, name, { source: this });
    };
    this.svg.onwheel = (event) => {
      event.preventDefault();
      const { left, top } = this.svg.getBoundingClientRect();
      this.zoom(Math.exp(-event.deltaY / 400), event.clientX - left, event.clientY - top);
    };
  }

  // Up and down go to the nearest box of the next rank, and left and right along the rank, so every box can be reached.
  moveCursor(across, down) {
    const { centres } = this.drawing.layout;
    const [fromX, fromY] = centres[this.cursor];
    const ahead = centres
      .map(([x, y], at) => ({ at, x: x - fromX, y: y - fromY }))
      .filter(({ x, y }) => (down ? y * down > 0 : y === 0 && x * across > 0))
      .sort((a, b) => Math.abs(a.y) - Math.abs(b.y) || Math.abs(a.x) - Math.abs(b.x));
    this.cursor = ahead[0]?.at ?? this.cursor;
    this.restyle();
    this.frame(this.view.scale, this.cursor);
  }

  restyle() {
    this.boxes.forEach((box, at) => box.setAttribute("class", this.styleOf(at)));
  }

  // A box is made when it first comes near the view, since thousands are slow to lay out.
  look(view) {
    this.view = view;
    this.scene.setAttribute("transform", `translate(${view.x} ${view.y}) scale(${view.scale})`);
    const { centres, box: [reach] } = this.drawing.layout;
    const { clientWidth, clientHeight } = this.svg;
    const isWithin = (start, centre, room) => Math.abs(start + centre * view.scale - room / 2) < room + reach;
    centres.forEach(([x, y], at) => {
      const isNear = isWithin(view.x, x, clientWidth) && isWithin(view.y, y, clientHeight);
      if (isNear && !this.boxes[at]) this.scene.append(this.boxes[at] = this.box(at));
    });
  }

  zoom(factor, aboutX = this.svg.clientWidth / 2, aboutY = this.svg.clientHeight / 2) {
    const { x, y, scale } = this.view;
    this.look({ x: aboutX + (x - aboutX) * factor, y: aboutY + (y - aboutY) * factor, scale: scale * factor });
  }

  // All of the drawing, or if that would be smaller than `least`, the part round one box.
  frame(least, box = 0) {
    const { width, height, centres } = this.drawing.layout;
    const [roomX, roomY] = [this.svg.clientWidth - 2 * MARGIN, this.svg.clientHeight - 2 * MARGIN];
    const scale = Math.max(Math.min(roomX / width, roomY / height, 1.15), least);
    const place = (room, size, centre) => MARGIN + (
      size * scale <= room ? (room - size * scale) / 2 : Math.min(0, Math.max(room / 2 - centre * scale, room - size * scale))
    );
    this.look({ x: place(roomX, width, centres[box][0]), y: place(roomY, height, centres[box][1]), scale });
  }

  update(source) {
    const { columns } = this.explorer.history;
    const drawn = columns.filter((column) => this.drawingsOf(column).length);
    const column = drawn.find(({ index }) => index >= this.explorer.active) ?? drawn.at(-1);
    if (!column) {
      this.element.replaceChildren(element("p", "note", `There is no graph: ${this.explorer.whyNoGraphs}.`));
      return;
    }
    const marks = this.explorer.marksOf(column);
    const chosen = column.rows.find(({ line }) => roleOf(line, marks) === "self");
    const key = chosen && this.keyOf(chosen);
    const drawings = this.drawingsOf(column);
    const drawing = drawings.find(({ keys, own }) => keys.slice(0, own).includes(key)) ?? drawings[0];
    const isNew = drawing !== this.drawing;
    if (isNew || column !== this.column) this.draw(column, drawing);
    this.roles = this.rolesOf(marks);
    if (isNew || key) this.cursor = Math.max(drawing.keys.indexOf(key), 0);
    this.restyle();
    if (isNew || (key && source !== this)) this.frame(LEGIBLE, this.cursor);
    else this.look(this.view);
    const isChosen = (box) => marks.names.has(drawing.keys[box]);
    drawing.layout.edges.forEach(([tail, head], at) => this.edges[at].classList.toggle("lit", isChosen(tail) || isChosen(head)));
  }

  draw(column, drawing) {
    Object.assign(this, { column, drawing });
    this.caption.textContent = this.describe();
    this.captions = this.contents();
    this.boxes = [];
    this.edges = drawing.layout.edges.map(([tail, head, x, y, ...curves]) => shape("path", {
      class: `edge ${this.edgeStyle(tail, head)}`,
      d: `M${x} ${y}C${curves.join(" ")}`,
      "marker-end": "url(#arrow)",
    }));
    this.scene.replaceChildren(...this.edges);
  }

  box(at) {
    const { keys, layout: { centres, box: [width, height] } } = this.drawing;
    const { detail, tip, radius } = this.captions[at];
    const room = Math.floor(width / 6.4);
    return shape(
      "g",
      { class: this.styleOf(at), transform: `translate(${centres[at].join(" ")})`, "data-name": keys[at] },
      shape("title", {}, tip),
      shape("rect", { x: -width / 2, y: -height / 2, width, height, rx: radius }),
      shape("text", { y: detail ? -3 : 4 }, keys[at]),
      shape("text", { y: 10 }, detail.length > room ? `${detail.slice(0, room - 1)}…` : detail),
    );
  }

  styleOf(at) {
    return `box ${this.captions[at].style} ${this.roles.get(this.drawing.keys[at]) ?? ""} ${at === this.cursor ? "cursor" : ""}`;
  }

  goesUp(tail, head) {
    return this.drawing.layout.centres[head][1] <= this.drawing.layout.centres[tail][1];
  }
}

class FlowPane extends GraphPane {
  drawingsOf(column) {
    return column.flow ? [column.flow] : [];
  }

  keyOf(row) {
    return row.block;
  }

  describe() {
    return `${plural(this.drawing.own, "block")} after ${this.column.stage}`;
  }

  // A box names the hubs that it goes to, since their edges are not drawn.
  contents() {
    const { keys, layout: { edges } } = this.drawing;
    const successors = new Map(this.column.successors);
    const drawn = new Set(edges.map(([tail, head]) => `${keys[tail]} ${keys[head]}`));
    const rows = new Map(keys.map((key) => [key, []]));
    for (const row of this.column.withRemoved) rows.get(row.block)?.push(row);
    return keys.map((key) => {
      const lines = rows.get(key).filter((row) => row.change !== "removed").map((row) => row.line.text);
      const hubs = successors.get(key).filter((successor) => !drawn.has(`${key} ${successor}`));
      const isNew = this.column.rowWith(key)?.change === "added";
      return {
        detail: hubs.length > 1 ? `→ ${hubs.length} more` : hubs.length ? `→ ${hubs[0]}` : plural(Math.max(lines.length - 1, 0), "line"),
        style: isNew ? "added" : rows.get(key).some((row) => row.change) ? "changed" : "",
        tip: lines.slice(0, 30).join("\n"),
        radius: 4,
      };
    });
  }

  edgeStyle(tail, head) {
    return this.goesUp(tail, head) ? "back" : "";
  }

  rolesOf(marks) {
    const roles = new Map();
    for (const { line, block } of this.column.rows) {
      const role = roleOf(line, marks);
      if (role) roles.set(block, ROLES.find((other) => other === role || other === roles.get(block)));
    }
    return roles;
  }
}

class NodePane extends GraphPane {
  drawingsOf(column) {
    return column.nodes;
  }

  keyOf(row) {
    return row.line.key;
  }

  rowAt(box) {
    return this.column.rowWith(this.drawing.keys[box]);
  }

  describe() {
    const part = this.column.nodes.length > 1 ? `Block ${this.rowAt(0).block} after` : "After";
    return `${part} ${this.column.stage}. Round nodes float; dashes show order.`;
  }

  contents() {
    return this.drawing.keys.map((key, box) => {
      const { line, change } = this.rowAt(box);
      const style = `${line.kind} ${box < this.drawing.own ? change : "elsewhere"}`;
      return { detail: line.caption, style, tip: line.text, radius: line.kind ? 3 : 17 };
    });
  }

  edgeStyle(tail, head) {
    const isInput = this.rowAt(tail).line.kind !== "label" && this.rowAt(head).line.uses.includes(this.drawing.keys[tail]);
    return isInput ? "" : "order";
  }

  rolesOf(marks) {
    return new Map(this.drawing.keys.map((key, box) => [key, roleOf(this.rowAt(box).line, marks)]));
  }
}
