"""Read from a Python function's bytecode what each of its `with` statements assigns to, and how it can be left.

Bytecode is there when source is not, as at a prompt. This relies only on what CPython 3.11 to 3.14 share: a `with`
statement's body is the code that its exception handler covers, and each way out has its own call of `__exit__`.
"""

import dis
import re
import sys
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property, lru_cache
from itertools import groupby, islice, pairwise
from types import CodeType
from typing import Any, Final, NamedTuple

Path = tuple[str, ...]  # a name, and then attributes

# For each opcode, whether it loads or stores each of the names that it has. From 3.13 on, some have two.
_NAME_ACCESSES: Final = {
    name: re.findall(r"(LOAD|STORE)_(?:FAST(?!_AND_CLEAR)|DEREF|GLOBAL|NAME)", name) for name in dis.opmap
}
_GOTOS: Final = ("JUMP_FORWARD", "JUMP_BACKWARD", "JUMP_BACKWARD_NO_INTERRUPT")
_BOOKKEEPING: Final = ("NOP", "POP_TOP", "POP_ITER", "POP_EXCEPT", "SWAP", "EXTENDED_ARG", "NOT_TAKEN")
_CHANGERS: Final = frozenset(  # the methods and the function that change a container in place
    "append appendleft extend insert pop popleft popitem remove discard add update setdefault clear sort reverse rotate"
    " fill put next".split()
)
_LEAVERS: Final = ("break_", "continue_", "ret", "trap", "unreachable")
_CHANGING_OPCODES: Final = ("STORE_SUBSCR", "DELETE_SUBSCR", "STORE_SLICE")
_RETURN_NONE: Final = [("LOAD_CONST", None), ("RETURN_VALUE", None)]
_LONGEST_COPIED_TAIL: Final = 4  # CPython copies this many instructions that end a function, rather than jump to them


class MemberStore(NamedTuple):
    """An assignment to an attribute or an item of one of the objects that its line names."""

    offset: int
    attribute: str | None
    candidates: list[Path]


class Assignments:
    """What one stretch of code assigns to. Each has the offset of the last instruction that does so."""

    def __init__(self) -> None:
        self.names: dict[str, int] = {}
        self.globals: set[str] = set()  # those among the names
        self.members: list[MemberStore] = []
        self.is_stored_first: dict[str, bool] = {}  # for each name, whether its first mention is no read
        self.mentioned: set[str] = set()  # names
        self.changed: list[Path] = []  # all that the lines mention which may change a container in place
        self.read: set[str] = set()  # the names and attributes that other lines mention
        self.consulted: set[str] = set()  # those on a line with an `in` or a `setdefault`, as a memo has


class EarlyExit(NamedTuple):
    """A `return`, a `break` or a `continue` that leaves a `with` statement, and skips what would have followed."""

    offset: int
    is_conditional: bool  # whether Python's own control flow, inside the `with`, could have gone round it


def _accesses(instruction: dis.Instruction) -> list[tuple[str, str]]:
    """Each name that an instruction has, after "LOAD" or "STORE"."""
    kinds, names = _NAME_ACCESSES[instruction.opname], instruction.argval
    return list(zip(kinds, names if isinstance(names, tuple) else [names], strict=True)) if kinds else []


class Bytecode:
    def __init__(self, code: CodeType) -> None:
        listing: Any = dis.Bytecode(code)
        self._instructions: list[dis.Instruction] = list(dis.get_instructions(code))
        self._offsets = [instruction.offset for instruction in self._instructions]
        self._handlers: list[int | None] = [None] * len(self._offsets)  # the innermost, for each instruction
        for entry in listing.exception_entries:
            for index in range(self._index(entry.start), self._index(entry.end - 1) + 1):
                self._handlers[index] = self._index(entry.target)
        self._assignments: dict[int | None, Assignments] = {None: Assignments()}  # by handler, and for all the code
        self.copies: dict[str, int] = {}  # each name that is assigned another name and no more, with the offset
        self.tests_flags_by_identity = any(  # as in `flag is True`
            second.opname == "IS_OP" and isinstance(first.argval, bool) and first.opname == "LOAD_CONST"
            for first, second in pairwise(self._instructions)
        )
        self.tested_for_none: dict[str, int] = {}  # each name in an `is None` or an `is not None`, with the offset
        self.chained: dict[str, int] = {}  # each name of an `x = y = ...`, with the offset of the first
        self.uncalled: list[dis.Instruction] = []  # that only name one of the builder's ways of leaving
        self._paths: dict[int, list[Path]] = {}  # of each line, by the index of its last instruction
        self._exits: dict[tuple[int, int], EarlyExit | None] = {}
        for _, line in groupby(range(len(self._offsets)), self._line):
            self._read_line(list(line))

    def assignments(self, entry: int | None = None) -> Assignments:
        """Those in the `with` statement that is entered at an offset. If none is, those of the whole function."""
        handler = None if entry is None else self._with_handler(self._index(entry))
        return self._assignments.get(handler) or Assignments()

    def early_exit(self, entry: int, exit_: int) -> EarlyExit | None:
        """Judge the call of `__exit__` at one offset, for the `with` statement that was entered at another."""
        if (entry, exit_) not in self._exits:
            self._exits[entry, exit_] = self._judge_exit(self._index(entry), self._index(exit_))
        return self._exits[entry, exit_]

    def names_on_line(self, offset: int) -> list[str]:
        """The names that the line at an offset has mentioned so far, in order."""
        return [name for each in self._line_up_to(offset) for _, name in _accesses(each)]

    def _line_up_to(self, offset: int) -> list[dis.Instruction]:
        index = start = self._index(offset)
        while start and self._line(start - 1) == self._line(index):
            start -= 1
        return self._instructions[start : index + 1]

    def look_up(self, offset: int) -> tuple[list[Path], bool]:
        """What an instruction may be looking a key up in: the paths on its line, and whether a table is spelt out."""
        *before, last = self._line_up_to(offset)
        if last.opname.startswith(("BUILD_", "STORE_")) or last.opname.endswith("_ADD"):
            return [], False
        is_get = any(each.argval == "get" for each in before if each.opname in ("LOAD_METHOD", "LOAD_ATTR"))
        has_dict = any(each.opname.endswith("_MAP") for each in before) and (is_get or "CALL" not in last.opname)
        paths = next(paths for end, paths in self._paths.items() if end >= self._index(offset))
        return paths, has_dict or any(isinstance(each.argval, frozenset) for each in before[-1:])

    def is_read_next(self, name: str, offset: int) -> bool:
        """Whether the first mention of a name after an offset reads it."""
        later = islice(self._instructions, self._index(offset) + 1, None)
        return next((kind for each in later for kind, its in _accesses(each) if its == name), None) == "LOAD"

    def attributes_after(self, offset: int) -> list[Path]:
        """The attributes of names that the lines after an offset mention."""
        return [path for path, end in self._attribute_ends.items() if end > offset]

    @cached_property
    def _attribute_ends(self) -> dict[Path, int]:
        return {path: self._offsets[end] for end, paths in self._paths.items() for path in paths if len(path) == 2}

    def last_store(self, name: str, offset: int) -> int | None:
        """The offset of the last assignment to a name before another offset."""
        earlier = reversed(self._instructions[: self._index(offset)])
        return next((each.offset for each in earlier if ("STORE", name) in _accesses(each)), None)

    def is_in_loop(self, offset: int) -> bool:
        """Whether one of Python's own loops holds the instruction at an offset."""
        return any(start <= offset < end for start, end in self._loops)

    @cached_property
    def _loops(self) -> list[tuple[int, int]]:
        """The bounds of each loop. A handler that was moved to the end of the function jumps back too, but is none."""
        end = min((handler for handler in self._handlers if handler is not None), default=0)
        has_moved_handlers = sys.version_info >= (3, 12) and end
        code = self._instructions[:end] if has_moved_handlers else self._instructions
        return [(each.argval, each.offset) for each in code if "BACKWARD" in each.opname]

    def python_test(self, offset: int | None = None) -> int | None:
        """The offset of an `is` or an `in` that gives the argument of the call at an offset, or else the result."""
        index = len(self._instructions) - 1 if offset is None else self._index(offset)
        while index and self._instructions[index].opname in ("CALL", "PRECALL", "RETURN_VALUE"):
            index -= 1
        return self._offsets[index] if self._instructions[index].opname in ("IS_OP", "CONTAINS_OP") else None

    def _index(self, offset: int) -> int:
        return bisect_right(self._offsets, offset) - 1

    def _line(self, index: int) -> int | None:
        positions = self._instructions[index].positions
        return None if positions is None else positions.lineno

    def _with_handler(self, index: int) -> int | None:
        """The handler of the `with` statement whose `__enter__` this instruction calls, if it calls one."""
        previous, current = self._instructions[index - 1], self._instructions[index]
        enters = current.opname == "BEFORE_WITH" or (previous.opname, previous.argrepr) == ("LOAD_SPECIAL", "__enter__")
        return self._handlers[index + 1] if enters else None

    # Assignments.

    def _read_line(self, indices: list[int]) -> None:
        paths: list[Path] = []
        after_path, only_copies = False, True
        for index in indices:
            instruction = self._instructions[index]
            opname, operand, accesses = instruction.opname, instruction.argval, _accesses(instruction)
            only_copies = only_copies and (bool(accesses) or opname in _BOOKKEEPING)
            for access, name in accesses:
                if access == "STORE" and only_copies and paths:
                    self.copies[name] = instruction.offset
                for each in self._enclosing(index):
                    each.is_stored_first.setdefault(name, access == "STORE")
                    if access == "STORE":
                        each.names[name] = instruction.offset
                    if opname == "STORE_GLOBAL":
                        each.globals.add(name)
                paths.append((name,))
            if opname == "LOAD_ATTR" and after_path:
                paths.append((*paths[-1], operand))
            elif opname != "EXTENDED_ARG":
                after_path = bool(accesses)
            if opname in ("STORE_ATTR", "STORE_SUBSCR"):
                for each in self._enclosing(index):
                    each.members.append(MemberStore(instruction.offset, operand, paths))
            if opname.endswith("_NONE") or (opname == "IS_OP" and self._instructions[index - 1].argrepr == "None"):
                for _, name in _accesses(self._instructions[index - 1 - (opname == "IS_OP")])[-1:]:
                    self.tested_for_none[name] = instruction.offset
            self._note_slips(index)
        self._paths[indices[-1]] = paths
        if paths:
            self._note_mentions(indices, paths)

    def _note_slips(self, index: int) -> None:
        first, *following = self._instructions[index : index + 3]
        if first.opname == "LOAD_ATTR" and first.argval in _LEAVERS and following[0].opname == "POP_TOP":
            self.uncalled.append(first)
        if first.opname == "COPY" and first.arg == 1:
            names = [name for each in following for kind, name in _accesses(each) if kind == "STORE"]
            self.chained |= dict.fromkeys(names, following[0].offset) if len(names) > 1 else {}

    def _note_mentions(self, indices: list[int], paths: list[Path]) -> None:
        """Note whether a line may change the containers that it mentions, or only reads them."""
        line = self._instructions[indices[0] : indices[-1] + 1]
        called = {each.argval for each in line if each.opname in ("LOAD_METHOD", "LOAD_ATTR", "LOAD_GLOBAL")}
        is_update = any(each.opname == "BINARY_OP" and each.argrepr.endswith("=") for each in line)
        updated = {name for each in line for kind, name in _accesses(each) if kind == "STORE" and is_update}
        changes = not _CHANGERS.isdisjoint(called) or any(each.opname in _CHANGING_OPCODES for each in line)
        consults = "setdefault" in called or any(each.opname == "CONTAINS_OP" for each in line)
        names = {path[-1] for path in paths}
        starts = {self._handlers[index]: index for index in indices}.values()  # a `with` may have its body on its line
        for each in dict.fromkeys(each for index in starts for each in self._enclosing(index)):
            each.mentioned.update(path[0] for path in paths)
            each.changed += paths if changes else [(name,) for name in updated]
            each.read |= set() if changes else names - updated
            each.consulted |= names if consults else set()

    def _enclosing(self, index: int) -> Iterator[Assignments]:
        """The records for each `with` or `try` statement that an instruction is in, and for the whole function."""
        handler = self._handlers[index]
        while handler is not None:
            yield self._assignments.get(handler) or self._assignments.setdefault(handler, Assignments())
            handler = self._handlers[handler]
        yield self._assignments[None]

    # Exits.

    def _judge_exit(self, entry: int, exit_: int) -> EarlyExit | None:
        """Compare what follows with what follows a swallowed exception, which is always the next statement."""
        handler = self._with_handler(entry)
        if handler is None or exit_ == entry:
            return None
        swallowed = next(each for each in self._instructions[handler : handler + 6] if "POP_JUMP" in each.opname)
        usual, taken = self._upcoming(self._index(swallowed.argval)), self._upcoming(exit_ + 1)
        if usual[0] == taken[0] or self._tail(usual) == _RETURN_NONE or self._tail(usual) == self._tail(taken) != []:
            return None
        inside = range(exit_ - 1, entry, -1)
        statement = next((index for index in inside if self._line(index) not in (None, self._line(exit_))), exit_)
        jumps = [self._instructions[index] for index in inside if self._instructions[index].opcode in dis.hasjrel]
        return EarlyExit(self._offsets[statement], any(jump.argval > self._offsets[exit_] for jump in jumps))

    def _upcoming(self, index: int) -> list[int]:
        return list(islice(self._run_from(index), _LONGEST_COPIED_TAIL))

    def _run_from(self, index: int) -> Iterator[int]:
        """The instructions that would run if no branch were taken, apart from those that only tidy the stack."""
        while index < len(self._instructions):
            instruction = self._instructions[index]
            if instruction.opname in _GOTOS:
                index = self._index(instruction.argval)
                continue
            if instruction.opname not in _BOOKKEEPING:
                yield index
            index += 1

    def _tail(self, indices: list[int]) -> list[tuple[str, object]]:
        """What these instructions do, if they end the function. Otherwise the list is empty."""
        tail: list[tuple[str, object]] = []
        for index in indices:
            opname, operand = self._instructions[index].opname, self._instructions[index].argval
            if opname == "RETURN_CONST":
                return [*tail, ("LOAD_CONST", operand), ("RETURN_VALUE", None)]
            tail.append((opname.replace("_BORROW", ""), operand))  # from 3.14, one copy may borrow what another owns
            if opname in ("RETURN_VALUE", "RAISE_VARARGS"):
                return tail
        return []


@lru_cache(256)
def read_bytecode(code: CodeType) -> Bytecode:
    return Bytecode(code)


def nested_code(code: CodeType) -> list[CodeType]:
    """A function's code, and that of all the functions, lambdas and comprehensions that are written inside it."""
    found = [code]
    for outer in found:
        found += [constant for constant in outer.co_consts if isinstance(constant, CodeType)]
    return found
