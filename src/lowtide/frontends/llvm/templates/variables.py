"""Find the slots of a body that can be read as SSA variables. See Note [Variables while reading]."""

from typing import Final

from lowtide.analysis.dominators import Dominators
from lowtide.ir.graph import NOWHERE, Block
from lowtide.ir.layout import store_size
from lowtide.ir.types import VOID, Type
from lowtide.opt.promote import LEAST_LIVE_EDGES
from lowtide.opt.ssa import Variable, last_home

MOST_FIELDS: Final = 32


class Field(Variable):
    """The bytes at one offset in a slot. Its type is that of its accesses, or void if it has none."""

    __slots__ = ("exposed", "offset", "slot", "stored_in")

    def __init__(self, slot: "Slot", offset: int) -> None:
        super().__init__(VOID, [])
        self.slot = slot
        self.offset = offset
        self.stored_in = NOWHERE  # the last of its homes so far
        self.exposed: list[Block] = []  # those that load it before they store it

    def note_load(self, type_: Type, block: Block) -> None:
        if type_ is not self.type:
            self._give_type(type_)
            self.slot.stays |= type_.is_vector  # it may never be set, and `promote` then gives it one value
        if block is not self.stored_in:
            self.exposed.append(block)

    def note_store(self, type_: Type, block: Block) -> None:
        if type_ is not self.type:
            self._give_type(type_)
        if block is not self.stored_in:
            self.stored_in = block
            self.homes.append(block)

    def may_need_phis(self, dominators: Dominators) -> bool:
        if not self.exposed:
            return False
        home = self.last_home = last_home(self.homes, dominators)
        for block in self.exposed:
            if home is NOWHERE or block is home or not dominators.dominates(home, block):
                return True
        return False

    def _give_type(self, type_: Type) -> None:
        if self.type is not VOID or self.offset + store_size(type_) > self.slot.size:
            self.slot.stays = True
        self.type = type_


class Slot:
    """An `alloca` of the entry block, and what the body does with it."""

    __slots__ = ("alignment", "fields", "size", "stays")

    def __init__(self, size: int, alignment: int) -> None:
        self.size = size
        self.alignment = alignment
        self.fields = [Field(self, 0)]
        self.stays = False  # in memory

    def field_at(self, offset: int) -> Field:
        for field in self.fields:
            if field.offset == offset:
                return field
        if len(self.fields) == MOST_FIELDS or offset < 0:
            self.stays = True
            return self.fields[0]
        self.fields.append(Field(self, offset))
        return self.fields[-1]

    def has_separate_fields(self) -> bool:
        if len(self.fields) == 1:
            return True
        end = 0
        for field in sorted(self.fields, key=_offset_of):
            if field.type is not VOID:
                if field.offset < end:
                    return False
                end = field.offset + store_size(field.type)
        return True

    def count_merging(self, dominators: Dominators) -> int:
        """How many of its fields may need phis."""
        count = 0
        for field in self.fields:
            count += field.may_need_phis(dominators)
        return count


def _offset_of(field: Field) -> int:
    return field.offset


def affordable(slots: list[Slot], dominators: Dominators) -> list[Slot]:
    """The slots whose phis are sure not to be too many. `promote` weighs the others one by one."""
    edges = sum([len(block.succs) for block in dominators.order])
    if edges * sum([len(slot.fields) for slot in slots]) <= LEAST_LIVE_EDGES:
        return slots
    merging = [slot.count_merging(dominators) for slot in slots]
    if edges * sum(merging) <= LEAST_LIVE_EDGES:
        return slots
    return [slot for slot, count in zip(slots, merging, strict=True) if not count]
