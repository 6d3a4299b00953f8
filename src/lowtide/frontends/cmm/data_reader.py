"""Read Cmm's static data, and keep track of the labels that a module defines."""

from typing import Final

from lowtide.frontends.cmm.expression_reader import ExpressionReader
from lowtide.frontends.cmm.expressions import (
    BYTE,
    HALF_WORD,
    WORD,
    WORD_SIZE,
    Address,
    Expression,
    Literal,
    Operation,
    Type,
    literal,
)
from lowtide.frontends.cmm.folding import fold
from lowtide.frontends.cmm.program import Align, Datum, Distance, Label, Module, Section
from lowtide.frontends.cmm.tokens import Tokens
from lowtide.ir.arithmetic import signed
from lowtide.support.errors import InputError

MOST_RESERVED_BYTES: Final = 1 << 28  # in all of a module's arrays that have no values
LARGEST_ALIGNMENT: Final = 4096
_READ_ONLY: Final = {"data": False, "bss": False, "rodata": True, "relrodata": True, "text": True}


class DataReader:
    def __init__(self, tokens: Tokens, module: Module) -> None:
        self.tokens = tokens
        self.module = module
        self.expressions = ExpressionReader(tokens, module.string)
        self._defined: set[str] = set()
        self._reserved = 0
        self._bases: list[tuple[str, int]] = []  # of the distances in the data that is being read

    def define(self, label: str, at: int, is_private: bool) -> str:
        if label in self._defined:
            raise self.tokens.error(f"'{label}' is defined twice", at)
        self._defined.add(label)
        if not is_private:
            self.module.exports.add(label)
        return label

    def imports(self) -> None:
        """Read an `import` or an `export`. Any name that is not defined is imported, so only `nearby` matters."""
        self.tokens.take()
        self.tokens.listed(self._import, ";")

    def _import(self) -> None:
        tokens = self.tokens
        is_nearby = tokens.peek(1) not in (",", ";") and tokens.accept("nearby")
        if tokens.at_string() or tokens.peek() == "CLOSURE":
            tokens.take()
        name = tokens.name()
        if is_nearby:
            self.module.nearby.add(name)

    def section(self) -> None:
        tokens = self.tokens
        place = tokens.place(tokens.at)
        tokens.expect("section")
        read_only = _READ_ONLY[tokens.choice("a section", *_READ_ONLY)]
        section = Section([], read_only, self._alignment() if tokens.accept("align") else WORD_SIZE, place)
        tokens.expect("{")
        while not tokens.accept("}"):
            is_private = tokens.peek(1) != ":" and tokens.accept("private")
            if is_private or tokens.peek(1) == ":":
                section.items.append(Label(self.define(tokens.name(), tokens.at - 1, is_private)))
                tokens.expect(":")
            elif tokens.accept("align"):
                section.items.append(Align(self._alignment()))
                tokens.expect(";")
            elif tokens.accept("CLOSURE"):
                tokens.expect("(")
                section.items += self._closure(tokens.name())
            else:
                section.items += self._datum()
        self._check_bases({item.name for item in section.items if isinstance(item, Label)})
        if not any(isinstance(item, Label) for item in section.items):
            raise InputError("a section needs a label", place)
        self.module.sections.append(section)

    def closure(self, is_private: bool) -> None:
        tokens = self.tokens
        tokens.expect("CLOSURE", "(")
        label = self.define(tokens.name(), tokens.at - 1, is_private)
        tokens.expect(",")
        self.module.add_data(label, self._closure(f"{tokens.name()}_info"))
        self._check_bases({label})
        tokens.expect(";")

    def raw_table(self, is_private: bool) -> tuple[str, list[Datum]]:
        """Read `INFO_TABLE_RAW`, and give its label and the data that lies before that."""
        tokens = self.tokens
        tokens.expect("INFO_TABLE_RAW", "(")
        at = tokens.at
        label, table = self.define(tokens.name(), at, is_private), []
        tokens.expect(")", "{")
        while not tokens.accept("}"):
            table += self._datum()
        if not table or _size(table) % WORD_SIZE:
            raise tokens.error("an info table must be one or more whole words", at)
        self._check_bases({label})
        return label, table

    def _check_bases(self, labels: set[str]) -> None:
        for base, at in self._bases:
            if base not in labels:
                raise self.tokens.error(f"a distance must be from a label of this same data, which '{base}' is not", at)
        self._bases.clear()

    def _alignment(self) -> int:
        at = self.tokens.at
        alignment = self.expressions.integer("an alignment", LARGEST_ALIGNMENT + 1)
        if alignment.bit_count() != 1:
            raise self.tokens.error("an alignment must be a power of two", at)
        return alignment

    def _closure(self, info: str) -> list[Datum]:
        items: list[Datum] = [Address(info)]
        size = 0
        while self.tokens.accept(","):
            items.append(self._constant(None))
            size += _size(items[-1:])
        self.tokens.expect(")")
        return items + ([bytes(-size % WORD_SIZE)] if size % WORD_SIZE else [])

    def _datum(self) -> list[Datum]:
        tokens = self.tokens
        type_ = tokens.type()
        datum: Datum
        if tokens.peek() == ";":
            datum = bytes(type_.size)
        elif not tokens.accept("["):
            datum = self._constant(type_)
        elif type_ is BYTE and tokens.accept("]"):
            datum = tokens.string() + b"\0"
        else:
            datum = bytes(
                type_.size
                * self.expressions.integer("the length", (MOST_RESERVED_BYTES - self._reserved) // type_.size + 1)
            )
            self._reserved += len(datum)
            tokens.expect("]")
        tokens.expect(";")
        return [datum]

    def _constant(self, type_: Type | None) -> Datum:
        at = self.tokens.at
        value = self.expressions.expression()
        if isinstance(value, Literal):
            number = self.expressions.fit(value, type_ or value.type, at)
            assert isinstance(number, Literal)
            return number
        type_ = type_ or WORD
        added, taken, distance = self._terms(value, at)
        if len(added) != 1 or len(taken) > 1:
            raise self.tokens.error("data may have one label, or the distance from one label to another", at)
        if type_.is_float or type_.bits not in ((HALF_WORD.bits, WORD.bits) if taken else (WORD.bits,)):
            raise self.tokens.error(f"{'a distance' if taken else 'an address'} does not fit in {type_}", at)
        if abs(distance) >= 1 << 31:
            raise self.tokens.error("this is too far from its label", at)
        self._bases += [(base, at) for base in taken]
        return Distance(type_, Address(added[0], distance), taken[0]) if taken else Address(added[0], distance)

    def _terms(self, value: Expression, at: int) -> tuple[list[str], list[str], int]:
        """Split a sum into the labels that it adds, those that it subtracts, and a constant."""
        added: list[str] = []
        subtracted: list[str] = []
        total = 0
        terms = [(value, 1)]
        for term, sign in terms:
            if isinstance(term, Address):
                (added if sign > 0 else subtracted).append(term.label)
                total += sign * term.offset
            elif (bits := fold(term)) is not None:
                total += sign * bits
            elif isinstance(term, Operation) and term.name in ("add", "sub"):
                terms += [(term.operands[0], sign), (term.operands[1], sign if term.name == "add" else -sign)]
            else:
                raise self.tokens.error("data must be constant", at)
        return added, subtracted, signed(literal(total).value, WORD.bits)


def _size(items: list[Datum]) -> int:
    return sum(len(item) if isinstance(item, bytes) else item.type.size for item in items)
