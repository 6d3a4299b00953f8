"""Which attributes are kept, which are refused, and which cannot change what a correct program does.

Stack protectors and the other kinds of hardening are among the last: they are accepted, and not done.
"""

from typing import Final

KEPT_FOR_PARAMETERS: Final = frozenset("zeroext signext inreg noalias byval sret".split())
KEPT_FOR_FUNCTIONS: Final = frozenset(
    """alwaysinline noinline inlinehint optnone optsize minsize cold hot noreturn nounwind willreturn returns_twice
    readnone readonly nobuiltin noredzone strictfp mustprogress null_pointer_is_valid""".split()
)
REFUSED_FOR_PARAMETERS: Final = frozenset("inalloca preallocated nest swiftself swifterror swiftasync".split())
REFUSED_FOR_FUNCTIONS: Final = frozenset("naked alignstack preallocated presplitcoroutine".split())
# Outside an attribute group, an unknown word could as well be a misspelt instruction.
IGNORED_FOR_FUNCTIONS: Final = frozenset(
    """allocsize allockind argmemonly builtin convergent inaccessiblememonly inaccessiblemem_or_argmemonly memory
    nocallback nocf_check noduplicate nofree noimplicitfloat nomerge nonlazybind noprofile norecurse nosync jumptable
    optdebug safestack sanitize_address sanitize_memory sanitize_thread shadowcallstack speculatable ssp sspreq
    sspstrong uwtable vscale_range writeonly""".split()
)

# These change the calling convention, ask for code at a function's entry, or choose a section.
_REFUSED_KEYS: Final = frozenset(
    """interrupt no_caller_saved_registers no_callee_saved_registers split-stack stackrealign use-soft-float
    fentry-call patchable-function patchable-function-entry patchable-function-prefix instrument-function-entry
    instrument-function-entry-inlined instrument-function-exit instrument-function-exit-inlined
    bss-section data-section rodata-section relro-section implicit-section-name""".split()
)


def refused_part(key: str, value: str, refused_features: frozenset[str]) -> str | None:
    """What in a `"key"="value"` attribute is not supported, if anything."""
    if key == "target-features":
        return next((feature for feature in value.split(",") if feature in refused_features), None)
    return key if key in _REFUSED_KEYS and value not in ("false", "0") else None


def meaning_of_pair(key: str, value: str) -> list[str]:
    """The words to keep for a `"key"="value"` attribute."""
    if key == "frame-pointer":
        return [key] if value == "all" else []
    if key.startswith("no-builtin"):
        return [key]
    if key == "target-features":
        return [feature for feature in value.split(",") if feature.startswith("+")]
    return [key] if key == "probe-stack" else []
