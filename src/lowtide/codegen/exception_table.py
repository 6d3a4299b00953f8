"""The language-specific data area: for each call, where to land and which types to stop for."""

from lowtide.codegen.machine import MachineFunction
from lowtide.codegen.pool import Pool
from lowtide.ir.attributes import Clauses
from lowtide.objects.dwarf import INDIRECT_RELATIVE, sleb, uleb
from lowtide.objects.model import Bytes, Item, Word

_OMITTED, _FOUR_BYTES = 0xFF, 0x03


class ExceptionTable:
    def __init__(self, machine: MachineFunction, start: str) -> None:
        self._machine = machine
        self._start = start
        self._covered = start  # the label up to which call sites are listed
        self._sites: list[Item] = []
        self._sites_size = 0
        self._actions = bytearray()
        self._first_actions: dict[Clauses, int] = {}
        self._filters = bytearray()

    def add_invoke(self, begin: str, end: str, pad: str, clauses: Clauses) -> None:
        self._add_site(self._covered, begin, None, 0)
        if clauses not in self._first_actions:
            self._first_actions[clauses] = self._add_actions(clauses)
        self._add_site(begin, end, pad, self._first_actions[clauses])

    def items(self, end: str, pool: Pool) -> list[Item]:
        """Finish the table. A call that is in no site ends the program if it throws, so the gaps are listed too."""
        self._add_site(self._covered, end, None, 0)
        types: list[Item] = [
            Bytes(bytes(4)) if symbol is None else Word(4, pool.pointer(symbol), 0, ".")
            for symbol in reversed(self._machine.caught_types)
        ]
        sites_header = bytes([_FOUR_BYTES]) + uleb(self._sites_size)
        to_end_of_types = len(sites_header) + self._sites_size + len(self._actions) + 4 * len(types)
        header = bytes([_OMITTED, INDIRECT_RELATIVE]) + uleb(to_end_of_types) + sites_header
        return [Bytes(header), *self._sites, Bytes(bytes(self._actions)), *types, Bytes(bytes(self._filters))]

    def _add_site(self, begin: str, end: str, pad: str | None, action: int) -> None:
        landing = Bytes(bytes(4)) if pad is None else Word(4, pad, 0, self._start)
        self._sites += [Word(4, begin, 0, self._start), Word(4, end, 0, begin), landing, Bytes(uleb(action))]
        self._sites_size += 12 + len(uleb(action))
        self._covered = end

    def _add_actions(self, clauses: Clauses) -> int:
        """Add a landing pad's actions. Return one more than the offset of the first, or zero for a plain clean-up."""
        if not clauses.handlers:
            return 0
        first, selectors = len(self._actions) + 1, []
        for handler in clauses.handlers:
            if isinstance(handler, tuple):
                selectors.append(-1 - len(self._filters))
                self._filters += b"".join(uleb(self._machine.type_id(symbol)) for symbol in handler) + b"\0"
            else:
                selectors.append(self._machine.type_id(handler))
        if clauses.cleanup:
            selectors.append(0)
        for index, selector in enumerate(selectors, 1):
            self._actions += sleb(selector) + sleb(int(index < len(selectors)))
        return first
