"""Make the forms that a row of `table` stands for: one for each of its arrangements. A row is read on first use."""

from functools import cache
from typing import Final, NamedTuple

from lowtide.codegen.constraints import VECTOR, Notation
from lowtide.ir.types import F32, F64, I8, I32, I64, PTR, Type, integer, vector
from lowtide.rules.syntax import expand_groups
from lowtide.targets.aarch64.fields import FIELDS
from lowtide.targets.aarch64.intrinsics.table import ARRANGEMENTS, ROWS
from lowtide.targets.aarch64.registers import V
from lowtide.targets.risc.forms import WordForm

_LETTERS: Final = {8: "b", 16: "h", 32: "s", 64: "d"}
_BITS: Final = {letter: bits for bits, letter in _LETTERS.items()}
_WHOLE_REGISTER: Final = 1 << 30
_SCALAR: Final = 5 << 28
_IS_NOT_FOR_VECTORS: Final = 1 << 28

# The allocator has no lists of neighbouring registers, so each list is in fixed ones that no call preserves.
_LIST_START: Final = 26
_LISTED: Final = {f"v{number}": V[number] for number in range(_LIST_START, _LIST_START + 4)}
_NOTATION: Final = Notation(dict.fromkeys(_LISTED, VECTOR), _LISTED)


class Value(NamedTuple):
    """An argument, or a leaf of the result."""

    word: str  # as in the table, less any `+` or `*`
    type: Type
    view: str  # how its register is written; empty for a constant
    is_tied: bool = False
    is_listed: bool = False

    @property
    def is_general(self) -> bool:
        return self.word in ("w", "x", "p", "ptr")


class Variant:
    """One arrangement of a row. With `upper`, it takes the upper halves of its narrow operands."""

    def __init__(self, feature: str, row: str, arrangement: str, upper: bool = False) -> None:
        title, opcode, arrangements, *words = row.split()
        self.name, _, mnemonic = title.partition("=")
        self.feature = feature
        self._row, self._arrangement = row, arrangement
        self.bits = _BITS[arrangement[-1]]  # of a lane
        self._count, self._upper = int(arrangement[:-1] or 1), upper
        before, after = words[: words.index("->")], words[words.index("->") + 1 :]
        self.arguments, self.results = self._values(before), self._values(after)
        self.is_pure = bool(self.results) and "!" not in after and "p" not in before
        self.widens = before[-2:] in (["T", "T"], ["D", "D"]) and after in (["W"], ["Bq"]) and arrangement != "s"
        bits = int(opcode, 16) | (_WHOLE_REGISTER if upper else 0)
        if arrangements in ARRANGEMENTS or "," in arrangements:
            bits |= self._arrangement_bits(bits, {word.strip("+").partition("*")[0] for word in words})
        self.form = self._form((mnemonic or self.name) + ("2" if upper else ""), bits, before, after)

    def on_upper_halves(self) -> "Variant":
        return _variant(self.feature, self._row, self._arrangement, True)

    def _values(self, words: list[str]) -> list[Value]:
        values = []
        for word in words:
            if word != "!" and word[0] != '"':
                name, _, count = word.strip("+").partition("*")
                values += [Value(name, *self._described(name), word[0] == "+", bool(count))] * int(count or 1)
        return values

    def _described(self, word: str) -> tuple[Type, str]:
        """The type that a word stands for here, and the view of its register."""
        bits, count = self.bits, self._count
        if word in ("E", "EW"):
            bits = 2 * bits if word == "EW" else bits
            return integer(max(bits, 32)), _LETTERS[bits]
        lanes = {
            "T": (integer(bits), count),
            "W": (integer(2 * bits), count),
            "N": (integer(bits // 2), count),
            "P": (integer(2 * bits), count // 2),
            "F": (F32 if bits == 32 else F64, count),
            "EF": (F32 if bits == 32 else F64, 1),
            "G": (F64, count),
            "B": (I8, count * bits // 8),
            "L": (I8, 16),
        }
        if word in lanes:
            lane, count = lanes[word]
            if count == 1 and word != "P":
                return lane, _LETTERS[lane.bits]
            shown = 2 * count if self._upper and word == "T" else count
            return vector(lane, count) if count > 1 else lane, f".{shown}{_LETTERS[lane.bits]}"
        others = {
            "Tb": (vector(integer(bits), count), ".16b"),
            "Tq": (vector(integer(bits), count), "q"),
            "Bq": (vector(I8, 16), ".1q"),
            "S": (I32, "s"),
            "D": (I64, ".2d" if self._upper else ".1d"),
            "w": (I32, "w"),
            "x": (I64, "x"),
            "p": (PTR, "x"),
            "ptr": (PTR, "x"),
        }
        return others.get(word, (I32, ""))

    def _arrangement_bits(self, opcode: int, words: set[str]) -> int:
        """The bits that tell this arrangement from the row's others."""
        if self._count == 1:
            length = 0 if opcode & _IS_NOT_FOR_VECTORS else _SCALAR
        else:
            length = _WHOLE_REGISTER if self._count * self.bits == 128 else 0
        size = self.bits.bit_length() - 4
        if "p" in words:
            return length | size << 10
        if not words.isdisjoint(["<<", ">>", "Tb"]):  # a shift's field has the size in it
            return length
        return length | ((self.bits == 64) << 22 if "F" in words else size << 22)

    def operand_order(self) -> list[int]:
        """The indices of the arguments that are in registers, in the order of the form's operands."""
        indices = [index for index, value in enumerate(self.arguments) if value.view]
        return sorted(indices, key=lambda index: self.arguments[index].is_listed)

    def _form(self, mnemonic: str, opcode: int, before: list[str], after: list[str]) -> WordForm:
        """Make the form. Operands take the fields of the word in their order, as the manual's d, n, m and a."""
        arguments, order = self.arguments, self.operand_order()
        tied = next((value for value in arguments if value.is_tied), None)
        is_stored = not self.results and any(value.view and value.word != "p" for value in arguments)
        shifts = [0, 5] if is_stored else [5, 16, 10]
        texts = []
        if len(self.results) > 1:
            texts, opcode = [_list_text(self.results)], opcode | _LIST_START
        elif self.results:
            texts = [f"{{d:{(tied or self.results[0]).view}}}"]
        texts += [word.strip('"') for word in (*before, *after) if word[0] == '"']
        listed = [value for value in arguments if value.is_listed]
        for index, value in enumerate(arguments):
            if not value.view:
                texts += _constant_field(value.word)
            elif value.is_listed and len(listed) > 1:
                if not index or not arguments[index - 1].is_listed:
                    texts, opcode = [*texts, _list_text(listed)], opcode | _LIST_START << shifts.pop(0)
            elif not value.is_tied:
                field = f"{{operand:{order.index(index)} {shifts.pop(0)} {value.view}}}"
                texts.append(f"[{field}]" if value.word == "p" else "{" + field + "}" if value.is_listed else field)
        results = " ".join(_constraints(self.results)) + (":0" if tied else "")
        operands = _NOTATION.read(f"{results} = {' '.join(_constraints([arguments[index] for index in order]))}")
        return WordForm(mnemonic.upper(), f"{mnemonic} {', '.join(texts)}".strip(), opcode, 0, FIELDS, operands, 0)


def _constant_field(word: str) -> list[str]:
    if word == "_":
        return []
    return [
        "{lanes_left}" if word == "<<" else "{lanes_right}" if word == ">>" else f"{{code:{word.partition('@')[2]}}}"
    ]


def _list_text(values: list[Value]) -> str:
    return "{" + ", ".join([f"v{_LIST_START + index}{value.view}" for index, value in enumerate(values)]) + "}"


def _constraints(values: list[Value]) -> list[str]:
    fixed = list(_LISTED) if sum(value.is_listed for value in values) > 1 else []
    return [fixed.pop(0) if x.is_listed and fixed else "int" if x.is_general else _class_of(x.type) for x in values]


def _class_of(type_: Type) -> str:
    return "vec" if type_.is_vector else "float"


@cache
def _variant(feature: str, row: str, arrangement: str, upper: bool) -> Variant:
    return Variant(feature, row, arrangement, upper)


@cache
def rows_by_name() -> dict[str, list[tuple[str, str]]]:
    """The feature and the text of each row."""
    found: dict[str, list[tuple[str, str]]] = {}
    for feature, lines in ROWS.items():
        for line in lines.splitlines():
            for row in filter(None, expand_groups(line)):
                found.setdefault(row.split()[0].partition("=")[0], []).append((feature, row))
    return found


@cache
def variants_of(name: str) -> list[Variant]:
    return [
        _variant(feature, row, arrangement, False)
        for feature, row in rows_by_name().get(name, [])
        for word in row.split()[2].split(",")
        for arrangement in ARRANGEMENTS.get(word, word).split()
    ]
