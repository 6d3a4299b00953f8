"""How an intrinsic is declared, by the LLVM reader for the portable ones and by a target for its own.

Note [Target intrinsics]
A target's intrinsic is checked as it is read, against its row of the target's table and the function's features. It
then stands in the graph as it was called, and carries its row to the selector. A pure one is an INTRINSIC node for
each leaf of its result, and those leaves must differ in type. Any other is a MACHINE node, with a RESULT for each leaf.
One that follows the rounding mode is a MACHINE node too wherever the program may change that mode.
"""

from collections.abc import Callable
from typing import Final

from lowtide.ir import ops, vectors
from lowtide.ir.attributes import TargetOperation
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Node
from lowtide.ir.types import F16, I1, I16, I32, PTR, VOID, StructType, Type, VectorType
from lowtide.support.errors import InputError

Leaves = list[list[Node]]
Expansion = Callable[[Builder, Leaves, Type], list[Node]]
# Finds a target's intrinsic by its name less "llvm.", for a function with some attributes.
Finder = Callable[[str, frozenset[str]], "Intrinsic | None"]

CHANGES_ROUNDING: Final = "changes-rounding"  # among those attributes, if the module may set the rounding mode

_KINDS: Final[dict[str, Callable[[Type], bool]]] = {
    "I": lambda scalar: scalar.is_integer,
    "J": lambda scalar: scalar.is_integer,
    "W": lambda scalar: scalar.is_integer and scalar.bits % 16 == 0,
    "F": lambda scalar: scalar.is_float,
    "G": lambda scalar: scalar.is_float,
    "P": lambda scalar: scalar is PTR,
    "B": lambda scalar: scalar is I1,
    "N": lambda scalar: scalar is I32,
    "T": lambda scalar: scalar.bits > 0,
    "M": lambda scalar: scalar.bits > 0 and scalar.bits % 8 == 0,
}


class Intrinsic:
    """An intrinsic's types, and how a call of it is built.

    `expand` takes the scalars of each argument and the result type, and gives the result's scalars. If it
    `takes_vectors` it has leaves in place of scalars, unless the call has some vector that is flattened.

    `shape` is the types that it accepts, as "arguments -> result", with `|` between alternatives. Each
    word is a type with no spaces in it, such as `ptr` or `<4xi32>`, or a letter. These letters stand
    for a scalar or a vector. One letter is the same type each time, and all have the same number of lanes:

        I, J   of integers             F, G   of floats        P   of pointers
        W      of whole 16-bit words   B      of i1            N   of i32
        T      of any scalar           M      of any scalar that is whole bytes

    And these are about the first of those letters, or stand alone:

        E      its element type
        V      a vector of its element type, of any length
        n      an integer scalar
        c      an integer constant
        {A,B}  a struct of two letters
        _      anything

    The shape `*` takes any arguments and gives nothing. An expansion that cannot take the value of a
    constant raises InputError, which the reader gives a place.
    """

    def __init__(self, shape: str, expand: Expansion, takes_vectors: bool = False) -> None:
        self.shape: Final = shape
        self.expand: Final = expand
        self.takes_vectors: Final = takes_vectors

    def build(self, builder: Builder, arguments: Leaves, result: Type) -> list[Node]:
        """Build a call from the leaves of its arguments, and give those of its result."""
        if not self.shape:
            return self._with_halves_as_words(builder, arguments, result)
        if self.takes_vectors and result.leaf_count <= 1 and all(len(leaves) == 1 for leaves in arguments):
            return self.expand(builder, arguments, result)
        scalars = self.expand(builder, [vectors.scalars(builder.graph, leaves) for leaves in arguments], result)
        return vectors.assemble(builder.graph, result.leaves(), scalars)

    def _with_halves_as_words(self, b: Builder, arguments: Leaves, result: Type) -> list[Node]:
        """Build a call in which each vector of `half`, which is flattened, is one vector of i16."""
        words = [[vectors.build(b.graph, [b.to_bits(x) for x in xs])] if len(xs) > 1 else xs for xs in arguments]
        parts = result.fields if isinstance(result, StructType) else [result]
        if not parts or not all(map(_is_of_halves, parts)):
            return self.expand(b, words, result)
        parts = [part.with_lane(I16) for part in parts]
        leaves = self.expand(b, words, StructType(parts) if isinstance(result, StructType) else parts[0])
        return [b.from_bits(x, F16) for x in vectors.scalars(b.graph, leaves)]

    def accepts(self, arguments: list[tuple[Type, list[Node]]], result: Type) -> bool:
        if self.shape == "*":
            return result is VOID
        if not self.shape:
            return all(len(leaves) == 1 or _is_of_halves(type_) for type_, leaves in arguments)
        given = [*arguments, (result, [])]
        for alternative in self.shape.split("|"):
            words = alternative.replace("->", "").split()
            bound: dict[str, Type] = {}
            if len(words) == len(given) and all(_fits(word, *given[n], bound) for n, word in enumerate(words)):
                return True
        return False


def _is_of_halves(type_: Type) -> bool:
    return type_.lane is F16 and type_.lanes > 1


def _fits(word: str, type_: Type, leaves: list[Node], bound: dict[str, Type]) -> bool:
    first = next(iter(bound.values()), type_)
    if word in _KINDS:
        same_lanes = type_.with_lane(I1) is first.with_lane(I1)
        return _KINDS[word](type_.lane) and bound.setdefault(word, type_) is type_ and same_lanes
    if word in ("n", "c"):
        return type_.is_integer and (word == "n" or leaves[0].op == ops.CONST)
    if word == "E":
        return type_ is first.lane
    if word == "V":
        return isinstance(type_, VectorType) and type_.element is first.lane
    if word.startswith("{"):
        fields = type_.fields if isinstance(type_, StructType) else []
        return len(fields) == 2 and _fits(word[1], fields[0], [], bound) and _fits(word[3], fields[1], [], bound)
    return word == "_" or (type_.depth < 2 and repr(type_).replace(" ", "") == word)


def lanewise(shape: str, expand: Callable[..., Node], takes_vectors: bool = False) -> Intrinsic:
    """An intrinsic that is `expand(builder, *operands)` in each lane. A scalar operand serves every lane.

    If it `takes_vectors`, one expansion serves for all the lanes of a vector.
    """

    def each_lane(builder: Builder, arguments: Leaves, result: Type) -> list[Node]:
        count = 1 if any(leaves[0].type.is_vector for leaves in arguments) else len(result.scalars())
        return [expand(builder, *(leaves[lane % len(leaves)] for leaves in arguments)) for lane in range(count)]

    return Intrinsic(shape, each_lane, takes_vectors)


def converting(shape: str, expand: Callable[..., Node]) -> Intrinsic:
    """An intrinsic that works lane by lane, and whose expansion also takes the result's scalar type, last."""
    return Intrinsic(
        shape, lambda b, arguments, result: [expand(b, *xs, result.lane) for xs in zip(*arguments, strict=True)]
    )


class MachineIntrinsic(TargetOperation):
    """A target's intrinsic that is an instruction, for one list of types. See Note [Target intrinsics]."""

    def __init__(
        self, name: str, parameters: tuple[Type, ...], result: Type, is_pure: bool, writes_memory: bool
    ) -> None:
        super().__init__(name, parameters, result, writes_memory)
        self.is_pure = is_pure

    def build(self, b: Builder, operands: list[Node], is_ordered: bool = False) -> list[Node]:
        """Build a call, and give the leaves of its result. One that `is_ordered` keeps its place among the effects."""
        if self.is_pure and not is_ordered:
            return [b.graph.pure(ops.INTRINSIC, leaf, list(operands), aux=self) for leaf in self.result.leaves()]
        return b.results(b.pinned(ops.MACHINE, VOID, operands, aux=self), self.result.leaves())

    def simplified(self, b: Builder, node: Node) -> Node | None:
        """The same value in ordinary operations, if constant operands have made it one that the optimiser knows."""
        return None


def unshaped(expand: Expansion) -> Intrinsic:
    """An intrinsic whose expansion takes one leaf for each argument, and checks their types itself."""
    return Intrinsic("", expand)


def wrong_types() -> InputError:
    return InputError("this intrinsic cannot take these types")


def lacking(feature: str) -> InputError:
    return InputError(f"this needs the feature '{feature}', which the function lacks")
