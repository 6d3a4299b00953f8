"""Keep a module's own `malloc` or `operator new` from ever meeting a block of the process's.

Note [Replaced allocators]
In a linked program, a definition of `malloc` or `operator new` serves every shared library too. `lowtide run` does the
same, since the program has the process to itself: see `hosts/linux/interposition.py`. A library of `jit` shares the
process and may be dropped, so its allocator serves only its own code. That is safe unless a block passes between it and
a shared library, so a module is refused if it imports a function through which one may pass.
"""

import re
from collections.abc import Collection, Iterable
from typing import Final

from lowtide.jit.loader.process import SymbolError

_C_ALLOCATOR: Final = ("malloc", "calloc", "realloc", "free", "aligned_alloc", "memalign", "posix_memalign", "valloc")
_NEW: Final = ("_Znwm", "_Znam")  # how the mangled names of each form begin
_DELETE: Final = ("_ZdlPv", "_ZdaPv")

# The C library's other functions that give a block for the caller to free, or that resize or inspect one.
_PASSES_C_BLOCKS: Final = (
    r"_*(reallocarray|pvalloc|malloc_usable_size|strn?dup|wcsdup|v?asprintf|getline|getdelim|open_w?memstream|realpath"
    r"|canonicalize_file_name|getcwd|get_current_dir_name|scandir(at)?(64)?|tempnam|backtrace_symbols|cxa_demangle)"
    r"(_chk)?"
)
# Any function of C++ may take or give a block, except for these parts of its library.
_KEEPS_TO_ITS_BLOCKS: Final = (
    r"_ZT[ISV]N10__cxxabiv1|_ZT[IS]|_ZSt\d+(__throw_|_Rb_tree_|__ostream_insert|__glibcxx_assert_fail|_Hash_bytes)"
    r"|_ZSt(9terminate|7nothrow|4cout|4cerr|4clog|4endl|5flush)|_ZNSo|_ZStlsISt11char_traitsIcEE|_ZNKSt5ctypeIcE"
    r"|_ZNSt8ios_base4Init|_ZNSt9basic_iosIcSt11char_traitsIcEE5clear|_ZNK?St8__detail(15_List_node|20_Prime_rehash)"
    r"|_ZNSt6chrono|_Z(TV|NK?)St\d+(exception|bad_\w+|\w+_error|out_of_range|invalid_argument)"
)


def is_allocator(name: str) -> bool:
    """Whether a program may replace this function to manage the heap itself."""
    return name in _C_ALLOCATOR or (name.startswith(_NEW + _DELETE) and name.isidentifier())


def frees(name: str) -> bool:
    return name == "free" or name.startswith(_DELETE)


def check_allocator_is_private(exports: Collection[str], imports: Iterable[str]) -> None:
    """See Note [Replaced allocators]."""
    own_c = next((name for name in _C_ALLOCATOR if name in exports), None)
    own_cxx = "operator new" if any(name.startswith(_NEW + _DELETE) for name in exports) else None
    if own_c is None and own_cxx is None:
        return
    for name in imports:
        if own_c and (name in _C_ALLOCATOR or re.fullmatch(_PASSES_C_BLOCKS, name)):
            raise _shared_heap(own_c, name)
        if own_cxx and name.startswith("_Z") and not re.match(_KEEPS_TO_ITS_BLOCKS, name):
            raise _shared_heap(own_cxx, name)


def _shared_heap(replaced: str, imported: str) -> SymbolError:
    return SymbolError(
        [imported],
        f"this module replaces '{replaced}', but '{imported}' is a shared library's and uses the process's heap: "
        "define that too, or give the program a process of its own with `lowtide run`",
    )
