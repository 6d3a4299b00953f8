"""Tell the collector which static closures each piece of code may still need.

Note [Static reference tables]
A CAF is a thunk at the top level. Its value is on the heap, and must be kept just as long as some code that can
still run names the CAF, or names something that reaches it. So each info table, a return point's too, may point at
one static closure that leads to all such things that the code from there on names. For several, that is a
constructor that lists them. Whatever reaches no CAF is left out, and has a link word that tells the collector
to pass it by.
"""

from typing import Final

from lowtide.cmm import info_tables
from lowtide.cmm import program as p
from lowtide.cmm.dataflow import Backward
from lowtide.cmm.expressions import Address, Literal, literal, parts
from lowtide.cmm.graph import fold_statements, operands, post_order
from lowtide.cmm.info_tables import Kind

REACHES_NO_CAF: Final = 3


def _named_by(statement: p.Statement) -> list[str]:
    return [part.label for part in parts(operands(statement)) if isinstance(part, Address)]


def _add_named(labels: list[str], statement: p.Statement) -> list[str]:
    labels += _named_by(statement)
    return labels


class _StillNamed(Backward[frozenset[str]]):
    """Which of some labels the code from each block onwards names."""

    def __init__(self, procedure: p.Procedure, labels: set[str]) -> None:
        super().__init__(procedure, frozenset())
        self._labels = labels

    def join(self, first: frozenset[str], second: frozenset[str]) -> frozenset[str]:
        return first | second if first else second

    def step(self, statement: p.Statement, fact: frozenset[str]) -> tuple[list[p.Statement], frozenset[str]]:
        named = [label for label in _named_by(statement) if label in self._labels and label not in fact]
        return [statement], fact.union(named) if named else fact


class StaticReferences:
    def __init__(self, module: p.Module) -> None:
        self._module = module
        self._names: dict[str, list[str]] = {}  # what each closure, and each procedure, names directly
        self._links: dict[str, Literal] = {}
        self._keepers: dict[str, str] = {}  # for a label, the static closure that leads to all that it needs
        self._reaching: set[str] = set()  # the labels that reach a CAF
        self._tables: dict[frozenset[str], str] = {}
        self._unwritten: list[tuple[str, frozenset[str]]] = []
        self._table_sizes: set[int] = set()

    def add_closure(self, label: str, named: list[str], is_caf: bool = False, info: str = "") -> Literal:
        """Gives its link word, which is filled in later."""
        self._names[label], self._keepers[label], self._links[label] = named, label, literal(REACHES_NO_CAF)
        if info:
            self._keepers[info] = label
        if is_caf:
            self._reaching.add(label)
        return self._links[label]

    def add_import(self, label: str, info: str) -> None:
        self._keepers[label] = self._keepers[info] = label
        self._reaching |= {label, info}

    def named(self) -> set[str]:
        """All the labels that code and closures name, once the tables are made."""
        return {label for labels in self._names.values() for label in labels}

    def make_tables(self) -> None:
        procedures = self._module.procedures
        for procedure in procedures:
            self._names[procedure.label] = fold_statements(procedure, _add_named, [])
        self._spread()
        for label, link in self._links.items():
            link.value = 0 if label in self._reaching else REACHES_NO_CAF
        for procedure in procedures:
            if procedure.label in self._reaching:
                self._annotate(procedure)
        for label, named in self._unwritten:
            self._write_table(label, sorted({self._keeper(name) for name in sorted(named)} - {label}))

    def _spread(self) -> None:
        users: dict[str, list[str]] = {}
        for label, named in self._names.items():
            for name in named:
                users.setdefault(name, []).append(label)
        pending = list(self._reaching)
        for label in pending:
            fresh = set(users.get(label, [])) - self._reaching
            self._reaching |= fresh
            pending += fresh

    def _annotate(self, procedure: p.Procedure) -> None:
        named = _StillNamed(procedure, self._reaching).analyse()
        if table := self._table(named[procedure.entry]):
            info_tables.set_static_references(procedure.info_table, procedure.label, table)
        for block in post_order(procedure):
            if isinstance(block.end, p.Call):
                block.end.static_references = self._table(named[block.end.successor])

    def _keeper(self, label: str) -> str:
        """The code of a closure on the heap has no static closure, so its table stands for it."""
        return self._keepers.get(label) or self._listing(frozenset(self._reaching.intersection(self._names[label])))

    def _table(self, named: frozenset[str]) -> str | None:
        """An info table holds only a distance, which cannot be to another shared library."""
        keepers = {self._keepers.get(label, "") for label in named}
        if len(keepers) == 1 and keepers <= self._links.keys():
            return keepers.pop()
        return self._listing(named) if named else None

    def _listing(self, named: frozenset[str]) -> str:
        if named not in self._tables:
            self._tables[named] = f"references${len(self._tables)}"
            self._unwritten.append((self._tables[named], named))
        return self._tables[named]

    def _write_table(self, label: str, keepers: list[str]) -> None:
        info = f"references${len(keepers)}_info"
        if len(keepers) not in self._table_sizes:
            self._table_sizes.add(len(keepers))
            table = info_tables.for_object(Kind.CONSTRUCTOR, len(keepers), 0)
            self._module.sections.append(p.Section([*table, p.Label(info), literal(0)], read_only=True))
        self._module.add_data(label, [Address(info), *map(Address, keepers), literal(0)])
