"""Write the operations that only vectors have as LLVM's instructions and intrinsics."""

from collections.abc import Callable, Sequence
from typing import Final

from lowtide.frontends.llvm.spelling import overloading
from lowtide.ir import ops
from lowtide.ir.graph import Node
from lowtide.ir.types import I1, I32, PTR, VOID, Type

Argument = tuple[Type, str]


class VectorPrinter:
    """Prints vector operations. Each method gives a node's last instruction, having emitted those before it."""

    def __init__(self, value: Callable[[Node], str], temporary: Callable[[str], str], intrinsic: Callable[..., str]):
        self._value = value
        self._temporary = temporary
        self._intrinsic = intrinsic

    def instruction(self, node: Node) -> str:
        return _PRINTERS[node.op](self, node)

    def _typed(self, *nodes: Node) -> str:
        return ", ".join(f"{node.type} {self._value(node)}" for node in nodes)

    def _argument(self, node: Node) -> Argument:
        return node.type, self._value(node)

    def splat(self, node: Node) -> str:
        one = self._temporary(f"insertelement {node.type} undef, {self._typed(*node.inputs)}, i32 0")
        return f"shufflevector {node.type} {one}, {node.type} undef, <{node.type.lanes} x i32> zeroinitializer"

    def build(self, node: Node) -> str:
        text = ""
        for index, x in enumerate(node.inputs):
            whole = self._temporary(text) if index else "undef"
            text = f"insertelement {node.type} {whole}, {self._typed(x)}, i32 {index}"
        return text

    def lane(self, node: Node) -> str:
        return f"extractelement {self._typed(*node.inputs)}, i32 {node.index}"

    def shuffle(self, node: Node) -> str:
        """Print a shuffle. To LLVM a lane that is not picked is poison, which is worse than undefined."""
        some = next(pick for pick in node.picks if pick is not None)
        return f"shufflevector {self._typed(*node.inputs)}, {_picks([some if n is None else n for n in node.picks])}"

    def any(self, node: Node) -> str:
        [mask] = node.inputs
        return self._intrinsic(f"vector.reduce.or.{overloading(mask.type)}", I1, self._argument(mask))

    def partial_sums(self, node: Node) -> str:
        [x], count, text = node.inputs, node.type.lanes, ""
        for start in range(0, x.type.lanes, count):
            part = f"shufflevector {self._typed(x, x)}, {_picks(range(start, start + count))}"
            text = f"add {node.type} {self._temporary(text)}, {self._temporary(part)}" if text else part
        return text

    def masked_load(self, node: Node) -> str:
        place, mask = self._place(node), self._argument(node.inputs[-1])
        verb = "gather" if node.op == ops.GATHER else "load"
        name = f"masked.{verb}.{overloading(node.type)}.{overloading(place[0])}"
        return self._intrinsic(name, node.type, place, (I32, str(node.value)), mask, (node.type, "zeroinitializer"))

    def masked_store(self, node: Node) -> str:
        place, (value, mask) = self._place(node), map(self._argument, node.inputs[-2:])
        if node.op == ops.COMPRESS_STORE:
            return self._intrinsic(f"masked.compressstore.{overloading(value[0])}", VOID, value, place, mask)
        verb = "scatter" if node.op == ops.SCATTER else "store"
        name = f"masked.{verb}.{overloading(value[0])}.{overloading(place[0])}"
        return self._intrinsic(name, VOID, value, place, (I32, str(node.value)), mask)

    def _place(self, access: Node) -> Argument:
        """The pointer of a masked access, or the vector of pointers of a gather or a scatter."""
        if access.op not in (ops.GATHER, ops.SCATTER):
            return self._argument(access.inputs[0])
        pointers = self._temporary(f"getelementptr [{access.index} x i8], {self._typed(*access.inputs[:2])}")
        return access.inputs[1].type.with_lane(PTR), pointers


def _picks(numbers: Sequence[int]) -> str:
    return f"<{len(numbers)} x i32> <{', '.join(f'i32 {number}' for number in numbers)}>"


_PRINTERS: Final[dict[int, Callable[[VectorPrinter, Node], str]]] = {
    ops.SPLAT: VectorPrinter.splat,
    ops.BUILD: VectorPrinter.build,
    ops.LANE: VectorPrinter.lane,
    ops.SHUFFLE: VectorPrinter.shuffle,
    ops.ANY: VectorPrinter.any,
    ops.PARTIAL_SUMS: VectorPrinter.partial_sums,
    **dict.fromkeys([ops.MASKED_LOAD, ops.GATHER], VectorPrinter.masked_load),
    **dict.fromkeys([ops.MASKED_STORE, ops.COMPRESS_STORE, ops.SCATTER], VectorPrinter.masked_store),
}
