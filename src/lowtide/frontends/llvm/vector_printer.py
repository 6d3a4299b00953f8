"""Write packed operations as LLVM's vector instructions."""

from collections.abc import Callable
from typing import Final

from lowtide.ir import ops
from lowtide.ir.graph import Node
from lowtide.ir.lanes import ANY_LANE, picks_of
from lowtide.ir.types import Type, integer

# For integers, and for floats.
_WORDS: Final = {
    ops.VADD: ("add", "fadd"),
    ops.VSUB: ("sub", "fsub"),
    ops.VMUL: ("mul", "fmul"),
    ops.VDIV: ("", "fdiv"),
    ops.VAND: ("and", ""),
    ops.VOR: ("or", ""),
    ops.VXOR: ("xor", ""),
    ops.VSHL: ("shl", ""),
    ops.VLSHR: ("lshr", ""),
    ops.VASHR: ("ashr", ""),
    ops.VEQ: ("icmp eq", "fcmp oeq"),
    ops.VLT: ("icmp slt", "fcmp olt"),
    ops.VLE: ("", "fcmp ole"),
    ops.VULT: ("icmp ult", ""),
    ops.VMIN: ("icmp slt", "fcmp olt"),
    ops.VMAX: ("icmp sgt", "fcmp ogt"),
    ops.VUMIN: ("icmp ult", ""),
    ops.VUMAX: ("icmp ugt", ""),
}


class VectorPrinter:
    """Writes packed nodes. Each method gives a node's last instruction, having emitted any that come before it."""

    def __init__(self, value: Callable[[Node], str], temporary: Callable[[str], str], intrinsic: Callable[..., str]):
        self._value = value
        self._temporary = temporary
        self._intrinsic = intrinsic

    def instruction(self, node: Node) -> str:
        return _PRINTERS[node.op](self, node)

    def _typed(self, *nodes: Node) -> str:
        return ", ".join(f"{node.type} {self._value(node)}" for node in nodes)

    def _word(self, node: Node) -> str:
        for_integers, for_floats = _WORDS[node.op]
        word = for_floats if node.inputs[0].type.lane.is_float else for_integers
        return f"{word} contract" if node.flags & ops.CONTRACT else word

    def _is_negative(self, x: Node) -> str:
        test = self._temporary(f"icmp slt {self._typed(x)}, zeroinitializer")
        return f"<{x.type.lanes} x i1> {test}"

    def binary(self, node: Node) -> str:
        return f"{self._word(node)} {self._typed(node.inputs[0])}, {self._value(node.inputs[1])}"

    def shift(self, node: Node) -> str:
        type_, (x, count) = node.type, node.inputs
        amount = self._value(count)
        if type_.lane is not count.type:
            amount = self._temporary(f"{'zext' if type_.lane.bits > 32 else 'trunc'} i32 {amount} to {type_.lane}")
        one = self._temporary(f"insertelement {type_} undef, {type_.lane} {amount}, i32 0")
        every = self._temporary(f"shufflevector {type_} {one}, {type_} undef, {_picks([0] * type_.lanes)}")
        return f"{self._word(node)} {self._typed(x)}, {every}"

    def high_product(self, node: Node) -> str:
        count, lane = node.type.lanes, node.type.lane
        wide, extend = f"<{count} x i{2 * lane.bits}>", "sext" if node.op == ops.VSMULH else "zext"
        x, y = [self._temporary(f"{extend} {self._typed(operand)} to {wide}") for operand in node.inputs]
        product = self._temporary(f"mul {wide} {x}, {y}")
        distance = ", ".join([f"i{2 * lane.bits} {lane.bits}"] * count)
        return f"trunc {wide} {self._temporary(f'lshr {wide} {product}, <{distance}>')} to {node.type}"

    def comparison(self, node: Node) -> str:
        return f"sext <{node.type.lanes} x i1> {self._temporary(self.binary(node))} to {node.type}"

    def extreme(self, node: Node) -> str:
        return f"select <{node.type.lanes} x i1> {self._temporary(self.binary(node))}, {self._typed(*node.inputs)}"

    def select(self, node: Node) -> str:
        return f"select {self._is_negative(node.inputs[0])}, {self._typed(*node.inputs[1:])}"

    def signs(self, node: Node) -> str:
        bits = integer(node.inputs[0].type.lanes)
        frozen = self._temporary(f"freeze {self._is_negative(node.inputs[0])}")  # a spare lane may be poison
        return f"zext {bits} {self._temporary(f'bitcast <{bits.bits} x i1> {frozen} to {bits}')} to i32"

    def square_root(self, node: Node) -> str:
        name = f"sqrt.v{node.type.lanes}f{node.type.lane.bits}"
        return self._intrinsic(name, node.type, (node.type, self._value(node.inputs[0])))

    def by_intrinsic(self, node: Node) -> str:
        return self._intrinsic(node.name, node.type, *[(x.type, self._value(x)) for x in node.inputs])

    def lane(self, node: Node) -> str:
        return f"extractelement {self._typed(*node.inputs)}"

    def build(self, node: Node) -> str:
        text = ""
        for index, x in enumerate(node.inputs):
            whole = self._temporary(text) if index else "undef"
            text = f"insertelement {node.type} {whole}, {self._typed(x)}, i32 {index}"
        return text

    def shuffle(self, node: Node) -> str:
        """Write a shuffle that picks every lane, since to LLVM an unpicked one is poison, not merely undefined."""
        picks = picks_of(node)
        some = min(picks)
        return f"shufflevector {self._typed(*node.inputs[:2])}, {_picks([some if n == ANY_LANE else n for n in picks])}"

    def conversion(self, node: Node) -> str:
        [x], new = node.inputs, node.type.lane
        old, count, value = x.type.lane, min(x.type.lanes, node.type.lanes), self._value(x)
        if count < x.type.lanes:
            value = self._temporary(f"shufflevector {self._typed(x, x)}, {_picks(list(range(count)))}")
        text = f"{_conversion_word(old, new)} <{count} x {old}> {value} to <{count} x {new}>"
        if count == node.type.lanes:
            return text
        short = f"<{count} x {new}> {self._temporary(text)}"
        return f"shufflevector {short}, {short}, {_picks(list(range(2 * count)))}"


def _conversion_word(old: Type, new: Type) -> str:
    if old.is_float and new.is_float:
        return "fpext" if new.bits > old.bits else "fptrunc"
    return "sitofp" if old.is_integer else "fptosi"


def _picks(numbers: list[int]) -> str:
    return f"<{len(numbers)} x i32> <{', '.join(f'i32 {number}' for number in numbers)}>"


_PRINTERS: Final[dict[int, Callable[[VectorPrinter, Node], str]]] = {
    ops.BY_NAME[name]: printer
    for names, printer in [
        ("vadd vsub vmul vdiv vand vor vxor", VectorPrinter.binary),
        ("vumulh vsmulh", VectorPrinter.high_product),
        ("vshl vlshr vashr", VectorPrinter.shift),
        ("veq vlt vle vult", VectorPrinter.comparison),
        ("vmin vmax vumin vumax", VectorPrinter.extreme),
        ("vselect", VectorPrinter.select),
        ("vsigns", VectorPrinter.signs),
        ("vsqrt", VectorPrinter.square_root),
        ("vintrinsic", VectorPrinter.by_intrinsic),
        ("lane", VectorPrinter.lane),
        ("build vscalar", VectorPrinter.build),
        ("shuffle", VectorPrinter.shuffle),
        ("vconvert", VectorPrinter.conversion),
    ]
    for name in names.split()
}
