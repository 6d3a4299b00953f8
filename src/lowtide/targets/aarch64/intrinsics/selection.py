"""Select the instruction for an intrinsic, by its variant of a row of `table`."""

from lowtide.codegen.select import Immediate, Operand, SelectedIntrinsic, Selector
from lowtide.ir import idioms, ops
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Node
from lowtide.ir.types import Type
from lowtide.targets.aarch64.intrinsics.variants import Value, Variant, variants_of
from lowtide.targets.risc.selector import RiscSelector


class AArch64Intrinsic(SelectedIntrinsic):
    def __init__(self, name: str, parameters: tuple[Type, ...], result: Type, variant: Variant) -> None:
        writes_memory = not variant.results and not variant.name.startswith("prefetch")
        super().__init__(name, parameters, result, variant.is_pure, writes_memory)
        self.variant = variant

    def simplified(self, b: Builder, node: Node) -> Node | None:
        is_foldable = self.variant.name == "bitreverse" and node.type.is_integer and node.inputs[0].op == ops.CONST
        return idioms.reverse_bits(b, node.inputs[0]) if is_foldable else None

    def select(self, selector: Selector, operands: list[Node]) -> list[int]:
        return _emit(selector, self.variant, operands)

    def accumulate(self, selector: Selector, total: Node, operands: list[Node]) -> int | None:
        for variant in variants_of("+" + self.variant.name):
            if variant.arguments[1:] == self.variant.arguments:
                return _emit(selector, variant, [total, *operands])[0]
        return None


def _emit(selector: Selector, variant: Variant, arguments: list[Node]) -> list[int]:
    assert isinstance(selector, RiscSelector)
    operands: list[Operand]
    if variant.widens and all(map(_is_upper_half, arguments[-2:])):
        variant, operands = variant.on_upper_halves(), [*arguments[:-2], *[x.inputs[0] for x in arguments[-2:]]]
    else:
        operands = [_operand(selector, variant.arguments[n], arguments[n]) for n in variant.operand_order()]
    pairs = zip(variant.arguments, arguments, strict=True)
    operands += [Immediate(x.value) for value, x in pairs if not value.view and value.word != "_"]
    results = selector.emit_all(variant.form, variant.bits // 8, *operands)
    return [_result(selector, variant, value, x) for value, x in zip(variant.results, results, strict=True)]


def _is_upper_half(x: Node) -> bool:
    is_half = x.op == ops.HIGH_HALF or (x.op == ops.LANE and x.index == 1 and x.type.bits == 64)
    return is_half and x.inputs[0].type.is_vector and x.inputs[0].type.bits == 128


def _operand(selector: RiscSelector, value: Value, x: Node) -> Operand:
    """An argument in its register. An integer that is wanted in a vector register may still be in one."""
    if value.word == "p":
        return selector.base(x)
    if value.is_general or not x.type.is_integer:
        return x
    if (x.op == ops.LANE and not x.index) or (x.op == ops.BITCAST and x.inputs[0].type.is_float):
        return x.inputs[0]
    return selector.make("FMOV_from_integer", x.type.bits // 8, x)


def _result(selector: RiscSelector, variant: Variant, value: Value, register: int) -> int:
    """A result where its type belongs. Of narrow lanes, LLVM extends only a long sum by its sign."""
    if value.is_general or not value.type.is_integer:
        return register
    result = selector.make("FMOV_to_integer", value.type.bits // 8, register)
    is_signed_word = variant.name == "saddlv" and value.view == "h"
    return selector.make("SBFX", 4, result, Immediate(16 << 8)) if is_signed_word else result
