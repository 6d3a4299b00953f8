"""Find an intrinsic by its name."""

import re
from functools import cache, partial
from typing import Final

from lowtide.ir.builder import Builder
from lowtide.ir.graph import Node
from lowtide.ir.intrinsic import Intrinsic, Leaves, lacking, unshaped, wrong_types
from lowtide.ir.types import Type
from lowtide.support.errors import InputError
from lowtide.targets.x86_64.cpus import AVX512
from lowtide.targets.x86_64.intrinsics.expansions import find_expansion
from lowtide.targets.x86_64.intrinsics.rows import Row, rows_by_name
from lowtide.targets.x86_64.intrinsics.selection import X86Intrinsic

# What a row's name leaves out: the family, the length, the number of lanes, and a pointer's type.
_UNSAID: Final = re.compile(
    r"^x86\.(?:(?:s?sse\d*|avx\d*|aesni|bmi|fma)\.)?|\.(?:128|256|512|p0\w*)$|(?<=pcmp.str.)128|(?<=pcmp.stri.)128"
    r"|(?<=\.)v\d+(?=[if]\d)"
)
_EXPANDING_LOAD: Final = re.compile(r"masked\.expandload\.v(\d\d?)(?:i|f(?!16))(8|16|32|64)")


def find(name: str, features: frozenset[str], changes_rounding: bool) -> Intrinsic | None:
    stem = _UNSAID.sub("", name)
    if stem == "prefetch":
        return Intrinsic("ptr c c c -> void | ptr c c -> void", partial(_prefetch, name, features))
    if stem.startswith("masked.") and not _can_expand(name, features):
        return None
    rows = rows_for(name)
    return unshaped(partial(_call, name, rows, features, changes_rounding)) if rows else find_expansion(stem)


def _can_expand(name: str, features: frozenset[str]) -> bool:
    """Whether an instruction does a portable `masked.expandload`. Any other is left to the reader's own expansion."""
    found = _EXPANDING_LOAD.fullmatch(name)
    if found is None or int(found[1]) * int(found[2]) not in (128, 256, 512):
        return False
    return (AVX512 if int(found[2]) >= 32 else "avx512vbmi2") in features


def rows_for(name: str) -> list[Row]:
    return rows_by_name().get(_UNSAID.sub("", name), [])


def _call(
    name: str, rows: list[Row], features: frozenset[str], is_ordered: bool, b: Builder, leaves: Leaves, result: Type
) -> list[Node]:
    """Build a call by the first row that suits it, or else say what the nearest lacks."""
    arguments = [argument for [argument] in leaves]
    parameters = tuple([argument.type for argument in arguments])
    fitting = [row for row in rows if row.fits(parameters, result)]
    if not fitting:
        raise wrong_types()
    fitting = [row for row in fitting if row.has_room_for(arguments)]
    if not fitting:
        raise InputError("the immediate is too large")
    missing = [row.missing_feature(row.size(parameters, result), arguments, features) for row in fitting]
    if None not in missing:
        raise lacking(str(missing[0]))
    row = fitting[missing.index(None)]
    return _intrinsic(name, parameters, result, row).build(b, arguments, is_ordered and row.follows_rounding_mode)


@cache
def _intrinsic(name: str, parameters: tuple[Type, ...], result: Type, row: Row) -> X86Intrinsic:
    """The one object for equal calls, which value numbering can then merge."""
    return X86Intrinsic(name, parameters, result, row)


def _prefetch(name: str, features: frozenset[str], b: Builder, leaves: Leaves, result: Type) -> list[Node]:
    """Prefetch data by its locality, or for writing if the processor can. Code is not prefetched."""
    _, [writes], [locality], *cache_type = leaves
    if not cache_type or not cache_type[0][0].value:
        return []
    stem = "prefetch.write" if writes.value and "prfchw" in features else f"prefetch.{min(locality.value, 3)}"
    return _call(name, rows_by_name()[stem], features, False, b, leaves, result)
