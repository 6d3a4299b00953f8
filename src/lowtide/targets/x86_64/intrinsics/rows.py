"""Read the rows of `table`, and check a call against one."""

from functools import cache
from typing import Final

from lowtide.codegen.constraints import INTEGER, Constraint
from lowtide.ir import ops
from lowtide.ir.graph import Node
from lowtide.ir.types import F32, F64, I1, I8, I16, I32, I64, PTR, Type
from lowtide.rules.syntax import expand_groups
from lowtide.support.errors import InputError
from lowtide.targets.x86_64.cpus import AVX512
from lowtide.targets.x86_64.encoding import EVEX, PACKED, VEX, X86Form
from lowtide.targets.x86_64.forms import AVX_FORMS, ROUNDINGS
from lowtide.targets.x86_64.intrinsics import instructions  # noqa: F401
from lowtide.targets.x86_64.intrinsics.table import ROWS
from lowtide.targets.x86_64.registers import MASK

OPERANDS: Final = "abcd"

_INTEGERS: Final = (I8, I16, I32, I64)
_CURRENT_MODE: Final = 4
_NO_EXCEPTIONS: Final = 8


class Row:
    def __init__(self, heading: str, text: str) -> None:
        arguments, _, results = text.partition("->")
        self.name, self.form_name, *self.roles = arguments.split()
        self.form: X86Form = AVX_FORMS[self.form_name]
        self.results = results.replace("!", "").split() or (["0"] if self.form.operands.defs else [])
        self.is_pure = bool(self.results) and "!" not in results
        self.writes_memory = not self.results and not self.name.startswith("prefetch")
        self.follows_rounding_mode = "round" in self.roles or self.form_name.startswith(("ROUND", "RNDSCALE", "CVTP"))
        needs, _, for_256_bits = heading.partition("/")
        self._needs, self._needs_for_256_bits = needs.split(), for_256_bits.split()

    def size(self, parameters: tuple[Type, ...], result: Type) -> int:
        """The size of the instruction: that of its longest vector, or else of its widest integer."""
        types = [type_ for role, type_ in zip(self.roles, parameters, strict=False) if is_operand(role)]
        types += result.leaves()[:1] if self.results[:1] == ["0"] else []
        if self.form.traits & PACKED:
            return max([type_.bits // 8 for type_ in types if type_.is_vector and type_.lane is not I1], default=16)
        return max([type_.bits // 8 for type_ in types if type_.is_integer], default=8)

    def fits(self, parameters: tuple[Type, ...], result: Type) -> bool:
        """Whether a call has the types of the form's operands and results. A vector's lanes do not matter."""
        form, size, leaves = self.form, self.size(parameters, result), result.leaves()
        omits_rounding = self.roles[len(parameters) :] in (["round"], ["sae"])
        if (len(parameters) != len(self.roles) and not omits_rounding) or len(leaves) != len(self.results):
            return False
        if not self._has_size(size) or (self.is_pure and len(set(leaves)) < len(leaves)):
            return False
        for role, type_ in zip(self.roles, parameters, strict=False):
            if not (type_ is result if role == "kept" else self._takes(role, type_, size)):
                return False
        for word, leaf in zip(self.results, leaves, strict=True):
            if not (_holds(form.operands.defs[int(word)], size, leaf) if word.isdigit() else leaf in _INTEGERS):
                return False
        return result.depth <= 1 and not (result.lanes > 1 and not result.is_vector)

    def _has_size(self, size: int) -> bool:
        form = self.form
        if form.traits & PACKED:
            longest = 64 if form.traits & EVEX else 32 if form.traits & VEX else 16
            return size <= longest and size in form.recipe(16).lengths
        return "S" not in form.encoding.split() or size in ((4, 8) if self.is_pure else (2, 4, 8))

    def _takes(self, role: str, type_: Type, size: int) -> bool:
        if is_operand(role):
            constraint = self.form.operands.uses[OPERANDS.index(role[0])]
            is_count = type_ is I32 and self.name.startswith(("pslli", "psrli", "psrai")) and role == "b"
            return is_count or _holds(constraint, size, type_)
        if role == "p":
            return type_ is PTR
        return _is_mask(type_) if role in ("k", "z") else type_ in _INTEGERS

    def missing_feature(self, size: int, arguments: list[Node], features: frozenset[str]) -> str | None:
        """A feature that a call needs, and that is not among those given."""
        form, needs = self.form, list(self._needs)
        if form.traits & PACKED and size > 16:
            needs += self._needs_for_256_bits
        only_evex = form.traits & (VEX | EVEX) == EVEX
        if self.rounding(size, arguments) or size == 64 or only_evex:
            needs.append(AVX512)
        missing = [need for need in needs if features.isdisjoint(need.split("|"))]
        return missing[0].partition("|")[0] if missing else None

    def has_room_for(self, arguments: list[Node]) -> bool:
        """Whether the immediate has no more bits than its role allows. It must be a constant."""
        for role, argument in zip(self.roles, arguments, strict=False):
            if (role[0] == "i" or role in ("round", "sae")) and argument.op != ops.CONST:
                raise InputError("an argument must be a constant")
            if role[0] == "i" and role[1:] and argument.value >> int(role[1:]):
                return False
        return True

    def rounding(self, size: int, arguments: list[Node]) -> str | None:
        """Which of `ROUNDINGS` a call asks for, if it does not leave the rounding to the control register."""
        role = self.roles[len(arguments) - 1] if arguments else ""
        if role not in ("round", "sae") or (value := arguments[-1].value) == _CURRENT_MODE:
            return None
        has_length = not self.form.traits & PACKED or size == self.form.recipe(16).lengths[-1]
        if has_length and role == "sae" and value & ~_CURRENT_MODE == _NO_EXCEPTIONS:
            return ROUNDINGS[-1]
        if has_length and role == "round" and value & ~3 == _NO_EXCEPTIONS:
            return ROUNDINGS[value & 3]
        raise InputError(f"there is no rounding mode {value} here")


def is_operand(role: str) -> bool:
    return role in ("a", "b", "c", "d", "ab")


def _is_mask(type_: Type) -> bool:
    return type_ in _INTEGERS or (type_.is_vector and type_.lane is I1 and type_.lanes in (2, 4, 8, 16, 32, 64))


def _holds(constraint: Constraint, size: int, type_: Type) -> bool:
    """Whether a value of some type is what an operand's register holds, in an instruction of some size."""
    wanted = constraint.register_class
    if wanted is INTEGER:
        return type_ in _INTEGERS or type_ is PTR
    if wanted is MASK:
        return _is_mask(type_)
    if type_ is F32 or type_ is F64:
        return wanted.holding(64).size == 8
    return type_.is_vector and type_.lane not in (I1, PTR) and type_.bits == 8 * max(wanted.holding(size).size, 16)


@cache
def rows_by_name() -> dict[str, list[Row]]:
    found: dict[str, list[Row]] = {}
    for heading, lines in ROWS.items():
        for line in lines.splitlines():
            for text in filter(None, expand_groups(line)):
                row = Row(heading, text)
                found.setdefault(row.name, []).append(row)
    return found
