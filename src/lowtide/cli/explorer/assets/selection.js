// Follow a value through all the columns. See Note [Names in listings].

const NOTHING = { names: new Set(), inputs: new Set() };
const ROLES = ["self", "user", "input"]; // the strongest first

// For each column, what some names of one column are called there.
function follow(columns, start, names) {
  const sets = [];
  sets[start] = new Set(names);
  for (let at = start + 1; at < columns.length; at++) {
    const { became, renames } = columns[at];
    sets[at] = new Set([...sets[at - 1]].flatMap((name) => became.get(name) ?? (renames ? [] : [name])));
  }
  for (let at = start; at > 0; at--) {
    const { became, renames } = columns[at];
    sets[at - 1] = new Set(renames ? [] : [...sets[at]].filter((name) => !became.has(name)));
    for (const [old, heirs] of became) {
      if (hasAny(sets[at], heirs)) sets[at - 1].add(old);
    }
  }
  return columns.map((column, at) => new Marks(column, sets[at]));
}

class Marks {
  #makers;
  #inputs;

  constructor(column, names) {
    this.column = column;
    this.names = names;
  }

  get makers() {
    return this.#makers ??= this.column.lines.filter((line) => hasAny(this.names, line.defines));
  }

  get inputs() {
    return this.#inputs ??= new Set(this.makers.flatMap((line) => line.uses));
  }
}

function hasAny(set, names) {
  for (const name of names) if (set.has(name)) return true;
  return false;
}

function roleOf(line, { names, inputs }) {
  if (!names.size) return "";
  if (hasAny(names, line.defines)) return "self";
  if (hasAny(names, line.uses)) return "user";
  return hasAny(inputs, line.defines) ? "input" : "";
}

// Where the value comes from and what becomes of it, in a few words.
function lifeOf(columns, marks, start) {
  const made = marks.map(({ makers }) => makers.length > 0);
  const first = made.findIndex(Boolean);
  if (first < 0) return [];
  const events = [columns[first].stage === "input" ? "from the input" : `made by ${columns[first].stage}`];
  for (let at = start + 1; at < columns.length && made[at - 1]; at++) {
    const heirs = [...marks[at].names].filter((name) => !marks[at - 1].names.has(name));
    if (!made[at]) events.push(`${columns[at].language === "graph" ? "removed by" : "no code after"} ${columns[at].stage}`);
    else if (heirs.length) events.push(`${heirs.slice(0, 3).join(", ")}${heirs.length > 3 ? "…" : ""} in ${columns[at].stage}`);
  }
  return events;
}
