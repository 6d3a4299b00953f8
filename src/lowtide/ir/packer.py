"""Do a scalar operation on many lanes at once, with the packed operations that the processor has.

The reader and the vectoriser share it. See Note [Packed values].
"""

from typing import Final

from lowtide.ir import lanes, ops
from lowtide.ir.arithmetic import is_power_of_two, reciprocal
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Block, Node
from lowtide.ir.layout import alignment_at
from lowtide.ir.types import F32, F64, F128, I1, I8, I16, I32, I64, PACKED, PTR, VECTOR_BITS, Type, integer

_ARITHMETIC: Final = {
    **dict.fromkeys([ops.ADD, ops.FADD], ops.VADD),
    **dict.fromkeys([ops.SUB, ops.FSUB], ops.VSUB),
    **dict.fromkeys([ops.MUL, ops.FMUL], ops.VMUL),
    ops.FDIV: ops.VDIV,
    ops.FSQRT: ops.VSQRT,
    ops.AND: ops.VAND,
    ops.OR: ops.VOR,
    ops.XOR: ops.VXOR,
}
_ON_MASKS: Final = {ops.AND: ops.VAND, ops.MUL: ops.VAND, ops.OR: ops.VOR} | dict.fromkeys(
    [ops.XOR, ops.ADD, ops.SUB], ops.VXOR
)
_SHIFTS: Final = {ops.SHL: ops.VSHL, ops.LSHR: ops.VLSHR, ops.ASHR: ops.VASHR}
_DIVISIONS: Final = (ops.UDIV, ops.SDIV, ops.UREM, ops.SREM)
_TESTS: Final = {ops.EQ: ops.VEQ, ops.FOEQ: ops.VEQ, ops.SLT: ops.VLT, ops.FOLT: ops.VLT, ops.FOLE: ops.VLE}
_EXTREMES: Final = {ops.SLT: (ops.VMIN, ops.VMAX), ops.FOLT: (ops.VMIN, ops.VMAX), ops.ULT: (ops.VUMIN, ops.VUMAX)}
_CARRIERS: Final = {16: I16, 32: F32, 64: F64}  # what a vector that fills only part of a register is accessed as


class NoPackedForm(Exception):
    def __init__(self, op: int, element: Type) -> None:
        super().__init__(f"the processor has no vector form of {ops.NAMES[op].removeprefix('v')} on {element}")


class Pack:
    """`count` lanes of `element`, in the packed nodes `parts`. Lanes past the count hold anything.

    Pointers are held as i64s, and i1s as masks: integers of any width, with all their bits alike.
    """

    __slots__ = ("count", "element", "extends", "parts", "test")

    def __init__(self, element: Type, count: int, parts: list[Node]) -> None:
        self.element = element
        self.count = count
        self.parts = parts
        self.extends: tuple[Pack, bool] | None = None  # the narrower lanes that these are, and whether signed
        self.test: tuple[int, Pack, Pack, bool] | None = None  # of a mask: its comparison, and whether it holds

    @property
    def held(self) -> Type:
        return self.parts[0].type.lane

    def place(self, index: int) -> tuple[Node, int]:
        per_part = self.parts[0].type.lanes
        return self.parts[index // per_part], index % per_part


class Packer:
    def __init__(self, builder: Builder) -> None:
        self._b = builder
        self._graph = builder.graph
        self._processor = builder.module.processor

    def holds(self, element: Type, count: int) -> bool:
        fits = element in PACKED or element is PTR or element is I1
        return fits and is_power_of_two(count) and bool(self._processor.vector_costs)

    def _has(self, op: int, lane: Type) -> bool:
        return (op, lane) in self._processor.vector_costs

    def _held_type(self, element: Type, count: int) -> Type:
        if not self.holds(element, count):
            raise NoPackedForm(ops.BUILD, element)
        if element is I1:
            return integer(min(max(VECTOR_BITS // count, 8), 32))
        return I64 if element is PTR else element

    # To and from scalars.

    def pack(self, scalars: list[Node]) -> Pack:
        b, element = self._b, scalars[0].type
        held = self._held_type(element, len(scalars))
        if element is not held:
            scalars = [b.resize(x, held, signed=True) if element is I1 else b.to_bits(x) for x in scalars]
        step = PACKED[held].lanes
        parts = [lanes.build(self._graph, scalars[start : start + step]) for start in range(0, len(scalars), step)]
        return Pack(element, len(scalars), parts)

    def scalar(self, pack: Pack, index: int) -> Node:
        value = lanes.lane(self._graph, *pack.place(index))
        if pack.element is I1:
            return self._b.is_negative(value)
        return self._b.from_bits(value, PTR) if pack.element is PTR else value

    def unpack(self, pack: Pack) -> list[Node]:
        return [self.scalar(pack, index) for index in range(pack.count)]

    def constant(self, like: Pack, value: int) -> Pack:
        part = lanes.filled(self._graph, like.parts[0].type, value)
        return Pack(like.element, like.count, [part] * len(like.parts))

    def reinterpret(self, values: list[Node], types: list[Type], pack: Pack | None = None) -> list[Node] | None:
        """As `Builder.reinterpret`, if one side is a vector, and both suit the registers. Spare bits are undefined."""
        sides = [(values[0].type, len(values)), (types[0], len(types))]
        if not all(type_ is F128 or (type_ in PACKED and self.holds(type_, count)) for type_, count in sides):
            return None
        if not any(type_ is not F128 and count > 1 for type_, count in sides):
            return None
        parts = values if values[0].type is F128 else (pack or self.pack(values)).parts
        parts = [lanes.cast(self._graph, part, PACKED.get(types[0], F128)) for part in parts]
        return parts if types[0] is F128 else self.unpack(Pack(types[0], len(types), parts))

    def signs(self, mask: Pack) -> Node:
        """An integer with one bit for each lane."""
        if mask.count > VECTOR_BITS // 8:
            raise NoPackedForm(ops.VSIGNS, I1)
        if len(mask.parts) > 1 or not self._has(ops.VSIGNS, mask.held):
            mask = self._resized(mask, I32 if mask.count <= 4 else I8)
        return self._b.resize(self._make(ops.VSIGNS, I32, mask.parts), integer(mask.count))

    # Memory and phis.

    def load(self, element: Type, count: int, address: Node, alignment: int, tag: object = None) -> Pack:
        b, type_, bits = self._b, PACKED[self._held_type(element, count)], element.bits * count
        if bits < VECTOR_BITS:
            value = b.pinned(ops.LOAD, _CARRIERS[bits], [address], alignment, tag)
            return Pack(element, count, [lanes.cast(self._graph, lanes.build(self._graph, [value]), type_)])
        offsets = range(0, bits // 8, VECTOR_BITS // 8)
        parts = [b.pinned(ops.LOAD, type_, [b.offset(address, n)], alignment_at(alignment, n), tag) for n in offsets]
        return Pack(element, count, parts)

    def store(self, pack: Pack, address: Node, alignment: int, tag: object = None) -> None:
        b, values, bits = self._b, pack.parts, pack.element.bits * pack.count
        if bits < VECTOR_BITS:
            values = [lanes.lane(self._graph, lanes.cast(self._graph, values[0], PACKED[_CARRIERS[bits]]), 0)]
        for index, value in enumerate(values):
            offset = index * VECTOR_BITS // 8
            b.store(b.offset(address, offset), value, alignment_at(alignment, offset)).aux = tag

    def phi(self, block: Block, element: Type, count: int) -> Pack:
        type_ = PACKED[self._held_type(element, count)]
        return Pack(element, count, [self._graph.phi(block, type_, []) for _ in range(0, count, type_.lanes)])

    def feed(self, phi: Pack, value: Pack) -> None:
        for part, operand in zip(phi.parts, self._resized(value, phi.held).parts, strict=True):
            self._graph.add_input(part, operand)

    # Across lanes.

    def permute(self, packs: list[Pack], picks: list[int | None]) -> Pack:
        """The picks count through the lanes of each pack in turn."""
        first, type_ = packs[0], packs[0].parts[0].type
        packs = [self._resized(pack, first.held) for pack in packs]
        places = [None if pick is None else packs[pick // first.count].place(pick % first.count) for pick in picks]
        starts = range(0, len(picks), type_.lanes)
        parts = [lanes.gather(self._graph, type_, places[start : start + type_.lanes]) for start in starts]
        return Pack(first.element, len(picks), parts)

    def interleave(self, x: Pack, y: Pack) -> Pack:
        return self.permute([x, y], [n % 2 * x.count + n // 2 for n in range(2 * x.count)])

    def reduce(self, pack: Pack, name: str) -> Node:
        """Combine all the lanes, in any order, by an opcode's name or by `smin`, `smax`, `umin` or `umax`."""
        while pack.count > 1:
            half = pack.count // 2
            x, y = [self.permute([pack], list(range(start, start + half))) for start in (0, half)]
            if name in ops.BY_NAME:
                pack = self.apply(ops.BY_NAME[name], pack.element, [x, y])
            else:
                less = ops.SLT if name[0] == "s" else ops.ULT
                pack = self._select(self._compare(less, x, y) if name[1:] == "min" else self._compare(less, y, x), x, y)
        return self.scalar(pack, 0)

    # Lane by lane.

    def apply(self, op: int, element: Type, operands: list[Pack], flags: int = 0) -> Pack:
        """The scalar operation `op`, whose result is an `element`."""
        x = operands[0]
        self._held_type(element, x.count)
        if op == ops.SELECT:
            return self._select(*operands)
        if op == ops.FREEZE and element is not I1:
            return Pack(element, x.count, [self._b.unary(op, part) for part in x.parts])
        if ops.TRAITS[op] & ops.COMPARES and x.element is not I1:
            return self._compare(op, x, operands[1])
        if element is I1 and op in _ON_MASKS:
            return self._each(_ON_MASKS[op], *self._alike(operands))
        if op == ops.MUL and (product := self._long_product(x, operands[1])):
            return product
        if op in _ARITHMETIC:
            return self._each(_ARITHMETIC[op], *operands, flags=flags & ops.CONTRACT)
        if op in (ops.FNEG, ops.FABS):
            bits, sign = self._cast(x, integer(element.bits)), 1 << element.bits - 1
            changed = self._with(ops.VXOR, bits, sign) if op == ops.FNEG else self._with(ops.VAND, bits, ~sign)
            return self._cast(changed, element)
        if len(operands) == 1:
            return self._convert(op, x, element)
        if element is I1 or element is PTR:
            raise NoPackedForm(op, x.element)
        return self._by_uniform(op, x, operands[1])

    def _make(self, op: int, type_: Type, inputs: list[Node], flags: int = 0) -> Node:
        if not self._has(op, inputs[0].type.lane):
            raise NoPackedForm(op, inputs[0].type.lane)
        return self._graph.pure(op, type_, inputs, flags)

    def _each(self, op: int, *operands: Pack, flags: int = 0) -> Pack:
        like = operands[-1]
        columns = zip(*[operand.parts for operand in operands], strict=True)
        return Pack(like.element, like.count, [self._make(op, xs[-1].type, list(xs), flags) for xs in columns])

    def _with(self, op: int, x: Pack, value: int) -> Pack:
        return self._each(op, x, self.constant(x, value))

    def _cast(self, x: Pack, element: Type) -> Pack:
        type_ = PACKED[I64 if element is PTR else element]
        return Pack(element, x.count, [lanes.cast(self._graph, part, type_) for part in x.parts])

    # Shifts, products and quotients.

    def _by_uniform(self, op: int, x: Pack, y: Pack) -> Pack:
        """The operations whose second operand must be the same in every lane."""
        amounts, bits = self.unpack(y), x.element.bits
        amount = amounts[0]
        if amounts.count(amount) < len(amounts):
            if op == ops.SHL and all(each.op == ops.CONST for each in amounts):
                powers = [self._b.shl(self._b.const(x.element, 1), count) for count in amounts]
                return self._each(ops.VMUL, x, self.pack(powers))
        elif op in _SHIFTS:
            return self._shift(_SHIFTS[op], x, amount.value if amount.op == ops.CONST else amount)
        elif op == ops.ROTL and amount.op == ops.CONST:
            left, right = amount.value % bits, -amount.value % bits
            return self._each(ops.VOR, self._shift(ops.VSHL, x, left), self._shift(ops.VLSHR, x, right))
        elif op in _DIVISIONS and amount.op == ops.CONST and 1 < amount.value <= x.element.mask >> 1:
            quotient = self._quotient(op in (ops.SDIV, ops.SREM), x, amount.value)
            if op in (ops.SDIV, ops.UDIV):
                return quotient
            return self._each(ops.VSUB, x, self._each(ops.VMUL, quotient, y))
        raise NoPackedForm(op, x.element)

    def _quotient(self, is_signed: bool, x: Pack, divisor: int) -> Pack:
        """After Granlund and Montgomery. A signed number is divided without its sign."""
        bits = x.element.bits
        signs = self._shift(ops.VASHR, x, bits - 1) if is_signed else x
        if is_power_of_two(divisor):
            biased = self._each(ops.VADD, x, self._with(ops.VAND, signs, divisor - 1)) if is_signed else x
            return self._shift(ops.VASHR if is_signed else ops.VLSHR, biased, divisor.bit_length() - 1)
        magnitude = self._negated_where(signs, x) if is_signed else x
        multiplier, shift = reciprocal(divisor, bits - is_signed, bits)
        high = self._with(ops.VUMULH, magnitude, multiplier)
        if multiplier >> bits:
            high = self._each(ops.VADD, self._shift(ops.VLSHR, self._each(ops.VSUB, magnitude, high), 1), high)
        quotient = self._shift(ops.VLSHR, high, shift - bits - (multiplier >> bits))
        return self._negated_where(signs, quotient) if is_signed else quotient

    def _negated_where(self, mask: Pack, x: Pack) -> Pack:
        return Pack(x.element, x.count, self._each(ops.VSUB, self._each(ops.VXOR, x, mask), mask).parts)

    def _long_product(self, x: Pack, y: Pack) -> Pack | None:
        """Of lanes that have both been doubled in width in the same way: its halves are products of the originals."""
        if x.extends is None or y.extends is None or x.extends[1] != y.extends[1]:
            return None
        (left, is_signed), right = x.extends, y.extends[0]
        op = ops.VSMULH if is_signed else ops.VUMULH
        if left.element is not right.element or 2 * left.element.bits != x.element.bits or not self._has(op, left.held):
            return None
        halves = self.interleave(self._each(ops.VMUL, left, right), self._each(op, left, right))
        return Pack(x.element, x.count, self._cast(halves, x.element).parts)

    def _shift(self, op: int, x: Pack, amount: Node | int) -> Pack:
        held = x.held
        if isinstance(amount, int):
            amount %= held.bits
            if not amount:
                return x
            if op == ops.VASHR and not self._has(op, held):  # move the sign down, and then spread it by a borrow
                sign = 1 << held.bits - 1 - amount
                return self._with(ops.VSUB, self._with(ops.VXOR, self._shift(ops.VLSHR, x, amount), sign), sign)
            if held is I8 and not self._has(op, held):  # shift pairs, and clear what crossed between them
                moved = self._cast(self._shift(op, self._cast(x, I16), amount), I8)
                return self._with(ops.VAND, moved, 0xFF << amount if op == ops.VSHL else 0xFF >> amount)
        count = self._b.const(I32, amount) if isinstance(amount, int) else self._b.resize(amount, I32)
        return Pack(x.element, x.count, [self._make(op, part.type, [part, count]) for part in x.parts])

    # Masks.

    def _compare(self, op: int, x: Pack, y: Pack) -> Pack:
        if op in (ops.NE, ops.ULE, ops.SLE, ops.FUNE, ops.FULT, ops.FULE, ops.FUEQ, ops.FUNO):
            mask = self._with(ops.VXOR, self._compare(ops.NEGATED[op], y, x), -1)
            mask.test = (ops.NEGATED[op], y, x, False)
            return mask
        if op == ops.FONE:
            return self._each(ops.VOR, self._compare(ops.FOLT, x, y), self._compare(ops.FOLT, y, x))
        if op == ops.FORD:
            return self._each(ops.VAND, self._compare(ops.FOEQ, x, x), self._compare(ops.FOEQ, y, y))
        test, left, right = _TESTS.get(op, ops.VULT), x, y
        if test == ops.VULT and not self._has(test, x.held):
            test, left, right = ops.VLT, self._without_sign(x), self._without_sign(y)
        type_ = PACKED[integer(x.held.bits)]
        parts = [self._make(test, type_, [p, q]) for p, q in zip(left.parts, right.parts, strict=True)]
        mask = Pack(I1, x.count, parts)
        mask.test = (op, x, y, True)
        return mask

    def _without_sign(self, x: Pack) -> Pack:
        """Turn the unsigned order into the signed one."""
        return self._with(ops.VXOR, x, 1 << x.held.bits - 1)

    def _select(self, mask: Pack, x: Pack, y: Pack) -> Pack:
        if mask.test is not None:
            op, left, right, holds = mask.test
            if not holds:
                return self._select(self._compare(op, left, right), y, x)
            if op == ops.SLT and y.parts == left.parts and self._negates(x, y, right):
                return self._negated_where(mask, y)
            if op in _EXTREMES and self._has(_EXTREMES[op][0], x.held):
                if (x.parts, y.parts) == (left.parts, right.parts):
                    return self._each(_EXTREMES[op][0], x, y)
                if (x.parts, y.parts) == (right.parts, left.parts):
                    return self._each(_EXTREMES[op][1], x, y)
        if x.element is I1:
            return self._each(ops.VSELECT, *self._alike([mask, x, y]))
        return self._each(ops.VSELECT, self._resized(mask, integer(x.held.bits)), x, y)

    def _negates(self, x: Pack, y: Pack, zero: Pack) -> bool:
        pairs = zip(x.parts, y.parts, zero.parts, strict=True)
        return all(p.op == ops.VSUB and p.inputs == [z, q] and z.is_const(0) for p, q, z in pairs)

    def _alike(self, masks: list[Pack]) -> list[Pack]:
        held = next((mask.held for mask in masks if mask.parts[0].op != ops.CONST), masks[0].held)
        return [self._resized(mask, held) for mask in masks]

    # Conversions.

    def _convert(self, op: int, x: Pack, element: Type) -> Pack:
        if op in (ops.BITCAST, ops.PTRTOINT, ops.INTTOPTR):
            return self._cast(x, element)
        if op == ops.TRUNC and element is I1:
            return self._compare(ops.EQ, self._with(ops.VAND, x, 1), self.constant(x, 1))
        if op in (ops.TRUNC, ops.ZEXT, ops.SEXT):
            result = Pack(element, x.count, self._resized(x, element, op == ops.SEXT).parts)
            result.extends = None if op == ops.TRUNC else (x, op == ops.SEXT)
            return self._with(ops.VAND, result, 1) if op == ops.ZEXT and x.element is I1 else result
        if op in (ops.SITOFP, ops.UITOFP) and x.element.bits < 32:
            return self._changed(self._convert(ops.SEXT if op == ops.SITOFP else ops.ZEXT, x, I32), element)
        if op in (ops.FPTOSI, ops.FPTOUI) and element.bits < 32:
            return self._convert(ops.TRUNC, self._changed(x, I32), element)
        if op in (ops.SITOFP, ops.FPTOSI, ops.FPEXT, ops.FPTRUNC):
            return self._changed(x, element)
        if op == ops.BSWAP:
            size, type_ = element.bits // 8, PACKED[I8]
            parts = [lanes.cast(self._graph, part, type_) for part in x.parts]
            parts = [lanes.shuffle(self._graph, part, part, [n ^ size - 1 for n in range(16)]) for part in parts]
            return self._cast(Pack(I8, x.count, parts), element)
        raise NoPackedForm(op, x.element)

    def _resized(self, x: Pack, held: Type, signed: bool = True) -> Pack:
        """Lanes double in width by interleaving with their upper halves, and halve by dropping them."""
        graph = self._graph
        while x.held is not held:
            if x.held.bits < held.bits:
                uppers = x if x.element is I1 else self.constant(x, 0)
                if signed and x.element is not I1:
                    uppers = self._compare(ops.SLT, x, uppers)
                type_ = PACKED[integer(2 * x.held.bits)]
                numbers = range(-(-x.count // type_.lanes))
                parts = [lanes.interleave(graph, x.parts[n // 2], uppers.parts[n // 2], n % 2) for n in numbers]
                x = Pack(I1 if x.element is I1 else type_.lane, x.count, [lanes.cast(graph, p, type_) for p in parts])
            else:
                halves = self._cast(x, integer(x.held.bits // 2))
                halves.count *= 2
                element = I1 if x.element is I1 else halves.element
                x = Pack(element, x.count, self.permute([halves], list(range(0, halves.count, 2))).parts)
        return x

    def _changed(self, x: Pack, element: Type) -> Pack:
        """Convert to or from floats, as many lanes at a time as the wider side has."""
        if (x.held, element) not in self._processor.vector_conversions:
            raise NoPackedForm(ops.VCONVERT, x.held)
        step = min(x.count, VECTOR_BITS // max(x.held.bits, element.bits))
        groups = [self.permute([x], list(range(start, start + step))).parts for start in range(0, x.count, step)]
        results = [Pack(element, step, [self._graph.pure(ops.VCONVERT, PACKED[element], group)]) for group in groups]
        return self.permute(results, list(range(x.count)))
