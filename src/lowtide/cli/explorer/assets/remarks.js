// Why each call was or was not inlined, and each loop unrolled or vectorised.

const TOPICS = new Map([
  ["optimise", "Optimising"], ["inline", "Inlining"], ["unroll", "Unrolling"], ["dead-loops", "Removing loops"],
  ["vectorise", "Vectorising"],
]);

class RemarkPane {
  constructor(explorer) {
    this.explorer = explorer;
    this.element = element("div", "remarks");
    this.entries = new Map();
    const { remarks } = explorer.history;
    if (!remarks.length) this.element.append(element("p", "note", "No call or loop was considered in this function."));
    for (const stage of new Set(remarks.map((remark) => remark.stage))) {
      const own = remarks.filter((remark) => remark.stage === stage);
      own.sort((a, b) => a.subject.localeCompare(b.subject, "en", { numeric: true }));
      const done = own.filter((remark) => remark.done).length;
      this.element.append(element("h3", "", `${TOPICS.get(stage) ?? stage}: ${done} of ${own.length}`));
      for (const remark of own) this.element.append(this.entry(remark));
    }
  }

  entry(remark) {
    const { subject, done, reason, origin, name, column } = remark;
    const entry = button(
      done ? "remark done" : "remark",
      "Show it in the code",
      () => this.explorer.pick(column, name, { source: this }),
      element("b", "", done ? "✓" : "✗"),
      element("span", "", subject[0].toUpperCase() + subject.slice(1)),
      element("small", "", `${done ? "Yes" : "No"}: ${reason}${origin && ` (${origin})`}`),
    );
    this.entries.set(remark, entry);
    return entry;
  }

  update() {
    for (const [{ column, name }, entry] of this.entries) {
      entry.classList.toggle("chosen", this.explorer.marksOf(this.explorer.history.columns[column]).names.has(name));
    }
    this.element.querySelector(".chosen")?.scrollIntoView({ block: "nearest" });
  }
}
