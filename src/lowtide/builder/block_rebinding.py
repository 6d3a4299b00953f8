"""Check the names that a recipe rebinds among plain blocks. See Note [Python's assignments].

Such a name is right only where its block has run, and only if no jump leads back to a use of what it held before.
Numbers count only if Python enters the block once: otherwise they are a code generator's own.
"""

from collections.abc import Callable
from types import FrameType
from typing import Any, NamedTuple

from lowtide.builder.bytecode import Bytecode
from lowtide.builder.containers import is_scalar
from lowtide.builder.marks import BlockMark, BlockProbe, Mark, is_number, marked, marks_of, plain
from lowtide.builder.mistakes import Site, mistake
from lowtide.builder.namespaces import Locals, Namespace
from lowtide.builder.stale_values import StaleValue
from lowtide.builder.unit import BasicBlock, Body
from lowtide.builder.values import Value
from lowtide.ir.walks import reachable

Put = Callable[[Namespace, object, object, Mark], None]


class _Entry(NamedTuple):
    frame: FrameType
    bytecode: Bytecode
    names: dict[Any, object]  # as the block was entered
    offset: int
    watches_numbers: bool


class _Rebinding(NamedTuple):
    name: str
    site: Site
    block: BasicBlock
    old: object
    is_update: bool  # whether the new number was computed from the old


class BlockWatch:
    def __init__(self, body: Body, put: Put) -> None:
        self._body = body
        self._put = put
        self._entry: _Entry | None = None
        self._rebindings: list[_Rebinding] = []
        self._left = body.entry  # the last block to end

    def enter(self, frame: FrameType, bytecode: Bytecode, is_recipe: bool) -> None:
        """`is_recipe` says that the frame is the decorated function's own, and so has no other runs."""
        names, offset = Locals(frame), frame.f_lasti
        watches_numbers = is_recipe and not bytecode.is_in_loop(offset)
        for name, value in names.read().items() if watches_numbers else ():
            is_stored_later = bytecode.assignments().names.get(name, 0) > offset
            is_flag = type(value) is bool and bytecode.tests_flags_by_identity
            if is_stored_later and is_number(plain(value)) and not is_flag and not _probes(value):
                probe = BlockProbe(self._left)
                self._put(names, name, marked(plain(value), marks_of(value) | {probe}), probe)
        self._entry = _Entry(frame, bytecode, names.read(), offset, watches_numbers)

    def forget(self) -> None:
        """Another block has been entered, by code that is not watched."""
        self._entry = None

    def leave(self) -> None:
        entry, self._entry, self._left = self._entry, None, self._body.block
        if entry is None:
            return
        names, block = Locals(entry.frame), self._body.block
        for name, new in names.read().items():
            old = entry.names.get(name)
            is_watched = isinstance(plain(old), Value) or (entry.watches_numbers and is_number(plain(old)))
            if not is_watched or plain(new) is plain(old) or not is_scalar(new):
                continue
            mark, value = BlockMark(block), plain(new)
            is_shared = isinstance(old, Value) and sum(each is old for each in entry.names.values()) > 1
            if not is_shared:
                site = entry.frame.f_code, entry.bytecode.last_store(name, entry.frame.f_lasti) or entry.offset
                is_update = not marks_of(new).isdisjoint(_probes(old))
                self._rebindings.append(_Rebinding(name, site, block, old, is_update))
            if isinstance(value, Value):
                self._put(names, name, StaleValue(value, value, mark), mark)
            elif type(value) is not bool or not entry.bytecode.tests_flags_by_identity:
                self._put(names, name, marked(value, frozenset([mark, *marks_of(new)])), mark)

    def check_loops(self) -> None:
        """Refuse a name that seems to carry a value round a loop of plain blocks."""
        for name, site, block, old, is_update in self._rebindings:
            value = plain(old)
            if isinstance(value, Value):
                later = _reached(block, value._block)
                is_carried = block in later and any(value._operand in x.operands for y in later for x in y.instructions)
            else:
                is_carried = any(_is_carried(probe, block, is_update) for probe in _probes(old))
            if is_carried:
                raise mistake(
                    f"Python assigns to `{name}` once, while the function is built, and not each time this block runs: "
                    f"write `{name} = b.var(...)` before the loop, and change it with `{name}.set(...)`",
                    site,
                )


def _probes(value: object) -> list[BlockProbe]:
    return [mark for mark in marks_of(value) if isinstance(mark, BlockProbe)]


def _is_carried(probe: BlockProbe, block: BasicBlock, is_update: bool) -> bool:
    later = _reached(block, probe.home)
    if block not in later:
        return False
    return bool(probe.users) if is_update else any(block in _reached(user, probe.home) for user in probe.users)


def _reached(start: BasicBlock, barrier: BasicBlock | None) -> dict[BasicBlock, None]:
    """The blocks that can follow one without going through another, in which a name gets its old value again."""

    def following(block: BasicBlock) -> list[BasicBlock]:
        return [each for each in block.successors or () if each is not barrier]

    return dict.fromkeys(reachable(following(start), following))
