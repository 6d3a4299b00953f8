"""Find and load what Windows lacks of the libraries that compiled code counts on. See Note [Stand-ins].

Each module's `build` gives the source of one group.
"""

from typing import Final

from lowtide.jit.generated import generated, load
from lowtide.jit.traps import code_map

_FORMATTED: Final = [
    prefix + name
    for prefix in ("", "v", "__mingw_", "__mingw_v")
    for name in "printf fprintf sprintf snprintf asprintf dprintf scanf fscanf sscanf".split()
]
_CONVERSIONS: Final = [
    x.replace("?", mode) for x in "floatti? floatunti? fix?ti fixuns?ti powi?2".split() for mode in ("sf", "df")
]
_GROUPS: Final = {
    "formatting": _FORMATTED,
    "lifetimes": "__cxa_atexit __cxa_finalize __tls_get_addr".split(),
    "arithmetic": [
        *(f"__{name}" for name in [*_CONVERSIONS, *"divti3 modti3 udivti3 umodti3".split()]),
        *"__extendhfsf2 __truncsfhf2 __truncdfhf2 exp10 exp10f frexpf".split(),
    ],
    "exceptions": """__cxa_allocate_exception __cxa_throw __cxa_rethrow __cxa_begin_catch __cxa_end_catch _ZTIx
        __cxa_current_exception_type __gxx_personality_seh0 __gxx_personality_v0 _Unwind_Resume
        _ZSt13set_terminatePFvvE""".split(),
}
_GROUP_OF: Final = {name: group for group, names in _GROUPS.items() for name in names}

_LOADED: Final[dict[str, dict[str, int]]] = {}  # all use the first copy of each


def find(name: str) -> int | None:
    group = _GROUP_OF.get(name)
    if group is None:
        return None
    if group not in _LOADED:
        image = load(generated(f"{__name__}.{group}", "build"), {})
        image.keep_for_good()
        code_map.add(image, is_support=True)
        _LOADED.setdefault(group, image.addresses)
    return _LOADED[group][name]
