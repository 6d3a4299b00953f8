// Live ranges: the allocated code, with a lane beside it for each register and spill slot.

const LANE_WIDTH = 11;

class RegisterPane {
  constructor(explorer) {
    this.explorer = explorer;
    this.column = explorer.history.columns.find((column) => column.stage === "allocate");
    this.element = element("div", "registers");
    if (!this.column) {
      this.element.append(element("p", "note", "No code was made for this function, so it has no registers."));
      return;
    }
    const { rows, ranges, lanes } = this.column;
    this.crossing = rows.map(() => []);
    for (const [lane, first, last, name] of ranges) {
      const range = { lane, first, last, name };
      const isLeaving = rows[last]?.block !== rows[first].block; // it is passed on, so it does not end here
      for (let index = first; index <= last - isLeaving; index++) this.crossing[index].push(range);
    }
    this.list = new RowList(
      "The allocated code",
      (row, index) => this.row(row, index),
      (row, name) => explorer.pick(this.column.index, nameIn(row, name), { source: this }),
    );
    const names = lanes.map((lane) => element("span", isSlot(lane) ? "slot" : "", lane));
    this.element.style.setProperty("--lanes", `${lanes.length * LANE_WIDTH}px`);
    // The lanes take at most part of the width, and scroll by themselves within it.
    this.heading = Object.assign(element("div", "lane-names", ...names), { tabIndex: 0, role: "group", ariaLabel: "Lanes" });
    this.heading.title = "Scroll sideways for more lanes";
    this.heading.onscroll = () => this.element.style.setProperty("--scrolled", `${this.heading.scrollLeft}px`);
    const scroll = (pixels) => { this.heading.scrollLeft += pixels; };
    this.list.element.onwheel = ({ deltaX }) => scroll(deltaX);
    onKeys(this.heading, { ArrowLeft: () => scroll(-4 * LANE_WIDTH), ArrowRight: () => scroll(4 * LANE_WIDTH) });
    this.element.append(this.caption(), this.heading, this.list.element);
    this.marks = NOTHING;
    this.list.show(rows);
  }

  caption() {
    const { rows, lanes } = this.column;
    const slots = lanes.filter(isSlot).length;
    const summary = `${plural(lanes.length - slots, "register")} and ${plural(slots, "spill slot")}`;
    const caption = element("div", "caption", element("span", "", summary));
    for (const kind of ["spill", "reload"]) {
      const places = [...rows.keys()].filter((index) => rows[index].line.kind === kind);
      let visits = 0;
      const next = () => this.list.scrollTo(places[visits++ % places.length]);
      if (places.length) caption.append(button("", `Go to the next ${kind}`, next, plural(places.length, kind)));
    }
    return caption;
  }

  row({ line }, index) {
    const row = rowElement({ line, change: "" }, this.marks);
    const lanes = element("span", "lanes");
    row.append(lanes);
    for (const { lane, first, last, name } of this.crossing[index]) {
      const bar = element("span", isSlot(this.column.lanes[lane]) ? "range slot" : "range");
      bar.classList.toggle("starts", index === first && line.kind !== "label");
      bar.classList.toggle("ends", index === last);
      bar.classList.toggle("chosen", this.marks.names.has(name));
      bar.style.left = `${lane * LANE_WIDTH}px`;
      bar.title = `${name || "an unnamed operand"} in ${this.column.lanes[lane]}`;
      if (name) bar.dataset.name = name;
      lanes.append(bar);
    }
    return row;
  }

  update(source) {
    if (!this.column) return;
    this.marks = this.explorer.marksOf(this.column);
    if (source !== this && this.list.reveal(this.marks)) this.revealLane();
    this.list.refresh();
  }

  revealLane() {
    const range = this.crossing[this.list.cursor].find(({ name }) => this.marks.names.has(name));
    this.heading.children[range?.lane]?.scrollIntoView({ inline: "nearest", block: "nearest" });
  }
}

function isSlot(lane) {
  return lane.startsWith("slot");
}
