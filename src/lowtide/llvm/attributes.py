"""Which attributes are kept, which are refused, and which cannot change what a program does."""

from typing import Final

KEPT_FOR_PARAMETERS: Final = frozenset("zeroext signext inreg noalias byval sret".split())
KEPT_FOR_FUNCTIONS: Final = frozenset(
    """alwaysinline noinline inlinehint optnone optsize minsize cold hot noreturn nounwind willreturn returns_twice
    readnone readonly nobuiltin noredzone strictfp mustprogress""".split()
)
REFUSED: Final = frozenset("inalloca preallocated nest swiftself swifterror swiftasync naked".split())
# Outside an attribute group, an unknown word could as well be a misspelt instruction.
IGNORED_FOR_FUNCTIONS: Final = frozenset(
    """allocsize allockind alignstack argmemonly builtin convergent inaccessiblememonly inaccessiblemem_or_argmemonly
    memory nocallback noduplicate nofree nomerge nonlazybind norecurse nosync speculatable ssp sspreq sspstrong
    uwtable writeonly vscale_range noimplicitfloat null_pointer_is_valid""".split()
)


def meaning_of_pair(key: str, value: str) -> list[str]:
    """The words to keep for a `"key"="value"` attribute."""
    if key == "frame-pointer":
        return [key] if value == "all" else []
    if key == "no-builtins":
        return ["nobuiltin"]
    if key == "target-features":
        return [feature for feature in value.split(",") if feature.startswith("+")]
    return [key] if key == "probe-stack" else []
