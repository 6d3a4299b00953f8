"""Expand inline assembly with an empty template, which emits nothing and only hides values from the optimiser."""

from lowtide.frontends.llvm.value_parser import Value
from lowtide.ir import ops
from lowtide.ir.attributes import Parameter
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Node
from lowtide.ir.types import PTR, VOID, StructType, Type, integer


def expand_empty_assembly(
    builder: Builder, constraints: str, parameters: list[Parameter], arguments: list[Value], result: Type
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
    addresses = iter([(parameters[n], arguments[n][1]) for n, word in enumerate(takers) if word.startswith("=")])
    wanted = iter(types)
    results: list[Node] = []
    for number, word in enumerate(outputs):
        tied = inputs.get(str(number)) or (inputs.get(word.lstrip("=&")) if "{" in word else None)
        hidden = [] if tied is None else [builder.pinned(ops.OPAQUE, leaf.type, [leaf]) for leaf in tied[1]]
        if "*" in word:
            pointer, address = next(addresses)
            if pointer.type is not PTR:
                return None
            stored = _as_type(builder, hidden, pointer.pointee) if hidden else []
            if stored is None:
                return None
            if stored:
                builder.store_leaves(pointer.pointee, stored, address[0], 1)
            continue
        type_ = next(wanted)
        if not hidden and "{" not in word:
            results += [builder.graph.undef(leaf) for leaf in type_.leaves()]
        elif (leaves := _as_type(builder, hidden, type_)) is None:
            return None
        else:
            results += leaves
    return results


def _as_type(builder: Builder, leaves: list[Node], type_: Type) -> list[Node] | None:
    """An input's leaves as those of its tied output, which need not have its type. None if their numbers differ."""
    if len(leaves) != type_.leaf_count:
        return None
    return [_as_output(builder, x, leaf) for x, leaf in zip(leaves, type_.leaves(), strict=True)]


def _as_output(builder: Builder, x: Node, type_: Type) -> Node:
    return builder.from_bits(builder.cast(x, integer(x.type.bits)), type_) if x.type is not type_ else x
