"""Tell the collector which static closures each piece of code may still need.

Note [Static reference tables]
A CAF is a thunk at the top level. Its value is on the heap, and must be kept just as long as some code that can
still run names the CAF, or names something that reaches it. So each info table, a return point's too, may point at
one static closure that leads to all such things that the code from there on names. For several, that is a
constructor that lists them. Whatever reaches no CAF is left out, and has a link word that tells the collector
to pass it by.

GHC's collector never clears the mark on a static closure: it takes two marks in turn. So a table that one
collection misses looks to the next as if it had been visited already, and what it lists is lost. Hence a table
must stay reachable for as long as it may yet be used: code lists the tables of the return points ahead of it,
and not merely their contents. That also keeps the tables of a long procedure linear in size.
"""

from typing import Final

from lowtide.frontends.cmm import info_tables
from lowtide.frontends.cmm import program as p
from lowtide.frontends.cmm.expressions import Address, Literal, literal, parts
from lowtide.frontends.cmm.graph import components, fold_statements, operands, successors
from lowtide.frontends.cmm.info_tables import Kind

REACHES_NO_CAF: Final = 3
MOST_PASSED_BACK: Final = 8  # more labels than this get a table, even with no return point to need it


def _named_by(statement: p.Statement) -> list[str]:
    return [part.label for part in parts(operands(statement)) if isinstance(part, Address)]


def _add_named(labels: list[str], statement: p.Statement) -> list[str]:
    labels += _named_by(statement)
    return labels


class StaticReferences:
    def __init__(self, module: p.Module) -> None:
        self._module = module
        self._names: dict[str, list[str]] = {}  # what each closure, and each procedure, names directly
        self._links: dict[str, Literal] = {}
        self._roots: dict[str, str] = {}  # for a label, the static closure that leads to all that it needs
        self._reaching: set[str] = set()  # the labels that reach a CAF
        self._tables: dict[frozenset[str], str] = {}
        self._listed: dict[str, frozenset[str]] = {}  # by each table
        self._table_sizes: set[int] = set()

    def add_closure(self, label: str, named: list[str], is_caf: bool = False, info: str = "") -> Literal:
        """Note a static closure and what it names, and give its link word, which is filled in later."""
        self._names[label], self._roots[label], self._links[label] = named, label, literal(REACHES_NO_CAF)
        if info:
            self._roots[info] = label
        if is_caf:
            self._reaching.add(label)
        return self._links[label]

    def add_import(self, label: str, info: str) -> None:
        self._roots[label] = self._roots[info] = label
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
        for label, named in self._listed.items():
            self._write_table(label, sorted({self._roots[name] for name in named} - {label}))

    def _spread(self) -> None:
        """Find every label that reaches a CAF."""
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
        """Give a procedure and its return points their tables. All the blocks of a loop need the same one."""
        needs: dict[p.Block, frozenset[str]] = {}
        groups = components(procedure)
        calls = [block.end for group in groups for block in group if isinstance(block.end, p.Call)]
        with_tables = {procedure.entry, *(call.successor for call in calls)}
        for group in groups:
            named = self._needed_by(group, needs)
            if len(named) > MOST_PASSED_BACK or (named and not with_tables.isdisjoint(group)):
                named = frozenset([self._table(named)])
            needs.update(dict.fromkeys(group, named))
        for call in calls:
            call.static_references = next(iter(needs[call.successor]), None)
        [table] = needs[procedure.entry]
        info_tables.set_static_references(procedure.info_table, procedure.label, table)
        self._roots.setdefault(procedure.label, table)  # the code of a closure on the heap has no static closure

    def _needed_by(self, blocks: list[p.Block], needs: dict[p.Block, frozenset[str]]) -> frozenset[str]:
        """The labels that some blocks name and their successors need, less those that a table among them lists."""
        named: set[str] = set()
        for block in blocks:
            statements: list[p.Statement] = [*block.body, block.end]
            named.update(self._roots.get(x, x) for step in statements for x in _named_by(step) if x in self._reaching)
            named.update(*(needs.get(successor, ()) for successor in successors(block)))
        return frozenset(named.difference(*(self._listed.get(label, ()) for label in named)))

    def _table(self, named: frozenset[str]) -> str:
        """The label of a table that lists some closures.

        One closure of this module can be its own table. An import cannot: it may be in a shared library.
        """
        if len(named) == 1 and ((only := min(named)) in self._links or only in self._listed):
            return only
        if named not in self._tables:
            label = self._tables[named] = f"references${len(self._tables)}"
            self._listed[label], self._roots[label] = named, label
        return self._tables[named]

    def _write_table(self, label: str, roots: list[str]) -> None:
        info = f"references${len(roots)}_info"
        if len(roots) not in self._table_sizes:
            self._table_sizes.add(len(roots))
            table = info_tables.for_object(Kind.CONSTRUCTOR, len(roots), 0)
            self._module.sections.append(p.Section([*table, p.Label(info), literal(0)], read_only=True))
        self._module.add_data(label, [Address(info), *map(Address, roots), literal(0)])
