"""Find an intrinsic by its name."""

import re
from functools import cache, partial
from typing import Final

from lowtide.ir import ops, vectors
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Node
from lowtide.ir.intrinsic import Intrinsic, Leaves, lacking, unshaped, wrong_types
from lowtide.ir.types import I8, I16, I32, Type, vector
from lowtide.support.errors import InputError
from lowtide.targets.aarch64.intrinsics.expansions import expand, has_expansion
from lowtide.targets.aarch64.intrinsics.selection import AArch64Intrinsic
from lowtide.targets.aarch64.intrinsics.variants import Value, Variant, variants_of

# What a row's name leaves out: the family, and the types.
_UNSAID: Final = re.compile(r"^aarch64\.(?:(?:neon\.scalar|neon|sisd|crypto)\.)?|\.(?:v\d+)?[ifp]\d.*", re.DOTALL)
_BY_LANE: Final = re.compile(r"(aarch64\.neon\.sqr?dmulh)\.laneq?(\.\w+)\.\w+")
_SUM_OF_FOUR: Final = "aarch64.neon.faddv.f32.v4f32"


class _Caller:
    """Builds calls in a function that has some features."""

    def __init__(self, features: frozenset[str], changes_rounding: bool) -> None:
        self._features = features
        self._changes_rounding = changes_rounding

    def call(self, name: str, stem: str, b: Builder, leaves: Leaves, result: Type) -> list[Node]:
        arguments = [argument for [argument] in leaves]
        variant = next((x for x in variants_of(stem) if _fits(x, arguments, result)), None)
        if variant is None:
            return expand(stem, b, leaves, result)
        if variant.feature and variant.feature not in self._features:
            raise lacking(variant.feature)
        for value, argument in zip(variant.arguments, arguments, strict=True):
            _check_constant(value, argument, variant.bits)
        parameters = tuple([_as_written(argument.type, name) for argument in arguments])
        rounds = variant.name.startswith("vcvt") and any(value.type.lane.is_float for value in variant.results)
        return _intrinsic(name, parameters, result, variant).build(b, arguments, rounds and self._changes_rounding)

    def by_lane(self, name: str, b: Builder, leaves: Leaves, result: Type) -> list[Node]:
        """Multiply by one lane of a vector, which is first repeated."""
        if len(leaves) != 3 or not result.is_vector:
            raise wrong_types()
        x, [y], [lane] = leaves
        if lane.op != ops.CONST or not y.type.is_vector or lane.value >= y.type.lanes:
            raise InputError(f"the lane must be a constant that is less than {y.type.lanes}")
        repeated = vectors.rearrange(b.graph, y, [lane.value] * result.lanes)
        return self.call(name, _UNSAID.sub("", name), b, [x, [repeated]], result)

    def sum_of_four(self, b: Builder, leaves: Leaves, result: Type) -> list[Node]:
        """Add four floats in pairs, for which there is no single instruction."""
        [[x]] = leaves
        [pairs] = self.call("aarch64.neon.faddp.v4f32", "faddp", b, [[x], [x]], x.type)
        return self.call("aarch64.neon.faddv.f32.v2f32", "faddv", b, [[vectors.extract(b.graph, pairs, 0, 2)]], result)

    def prefetch(self, name: str, b: Builder, leaves: Leaves, result: Type) -> list[Node]:
        """Prefetch data by its locality. Code is not prefetched."""
        _, [writes], [locality], *cache_type = leaves
        if not cache_type or not cache_type[0][0].value:
            return []
        return self.call(
            name, f"prefetch{'.write' if writes.value else ''}.{min(locality.value, 3)}", b, leaves, result
        )


def find(name: str, features: frozenset[str], changes_rounding: bool) -> Intrinsic | None:
    caller, stem = _Caller(features, changes_rounding), _UNSAID.sub("", name)
    if stem == "prefetch":
        return Intrinsic("ptr c c c -> void | ptr c c -> void", partial(caller.prefetch, name))
    if name == _SUM_OF_FOUR:
        return Intrinsic("<4xfloat> -> float", caller.sum_of_four, takes_vectors=True)
    if by_lane := _BY_LANE.fullmatch(name):
        return unshaped(partial(caller.by_lane, by_lane[1] + by_lane[2]))
    is_known = stem[:1] != "+" and (bool(variants_of(stem)) or has_expansion(stem))
    return unshaped(partial(caller.call, name.replace("f16", "i16"), stem)) if is_known else None


def _fits(variant: Variant, arguments: list[Node], result: Type) -> bool:
    """Whether a call has a variant's types. A constant may be of any integers, and rustc has narrow lanes as such."""
    is_one_lane = [value.word for value in variant.results] in (["E"], ["EW"]) and result in (I8, I16)
    results = [I32] if is_one_lane else result.leaves()
    if len(arguments) != len(variant.arguments) or results != [value.type for value in variant.results]:
        return False
    pairs = zip(variant.arguments, arguments, strict=True)
    return all(x.type is value.type if value.view else x.type.lane.is_integer for value, x in pairs)


def _check_constant(value: Value, argument: Node, lane_bits: int) -> None:
    if value.view or value.word == "_":
        return
    least = 1 if value.word == ">>" else 0
    most = (1 << int(value.word[1]) if value.word[0] == "c" else lane_bits + least) - 1
    if argument.op != ops.CONST or not least <= argument.value <= most:
        raise InputError(f"an argument must be a constant from {least} to {most}")


def _as_written(leaf: Type, name: str) -> Type:
    """The type of an argument in LLVM's call, where a vector of one lane is not the scalar that it is here."""
    return vector(leaf, 1) if not leaf.is_vector and f".v1{'f' if leaf.is_float else 'i'}{leaf.bits}" in name else leaf


@cache
def _intrinsic(name: str, parameters: tuple[Type, ...], result: Type, variant: Variant) -> AArch64Intrinsic:
    """The one object for equal calls, which value numbering can then merge."""
    return AArch64Intrinsic(name, parameters, result, variant)
