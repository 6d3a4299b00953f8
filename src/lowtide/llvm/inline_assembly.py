"""Inline assembly with an empty template: it emits nothing, and only hides values from the optimiser."""

from lowtide.ir import ops
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Node
from lowtide.ir.types import PTR, VOID, StructType, Type
from lowtide.llvm import flatten
from lowtide.llvm.value_parser import Value


def expand_empty_assembly(
    builder: Builder, constraints: str, arguments: list[Value], result: Type
) -> list[Node] | None:
    """The leaves of the result, or None if the constraints do not describe these operands.

    An output has the value of the input that is tied to it or shares its named register, and is
    otherwise undefined. An indirect output is an argument: the address to store to.
    """
    operands = [word for word in constraints.split(",") if word and not word.startswith("~")]
    outputs = [word for word in operands if word.startswith("=")]
    takers = [word for word in operands if not word.startswith("=") or "*" in word]
    direct = [word for word in outputs if "*" not in word]
    types = result.fields if len(direct) > 1 and isinstance(result, StructType) else [] if result is VOID else [result]
    if len(takers) != len(arguments) or len(direct) != len(types):
        return None
    builder.pinned(ops.BARRIER, VOID, [leaf for _, leaves in arguments for leaf in leaves if leaf.op != ops.CONST])
    inputs = {word.split("|")[0]: argument for word, argument in zip(takers, arguments, strict=True)}
    addresses = iter(argument for word, argument in zip(takers, arguments, strict=True) if word.startswith("="))
    wanted = iter(types)
    results: list[Node] = []
    for number, word in enumerate(outputs):
        tied = inputs.get(str(number)) or (inputs.get(word.lstrip("=&")) if "{" in word else None)
        hidden = [] if tied is None else [builder.pinned(ops.OPAQUE, leaf.type, [leaf]) for leaf in tied[1]]
        if "*" in word:
            pointer, address = next(addresses)
            if pointer is not PTR:
                return None
            if tied is not None:
                flatten.store(builder, tied[0], hidden, address[0], 1, None)
            continue
        leaves = next(wanted).leaves()
        if hidden and len(hidden) == len(leaves):
            results += [builder.from_bits(builder.to_bits(x), leaf) for x, leaf in zip(hidden, leaves, strict=True)]
        elif hidden or "{" in word:
            return None
        else:
            results += [builder.graph.undef(leaf) for leaf in leaves]
    return results
