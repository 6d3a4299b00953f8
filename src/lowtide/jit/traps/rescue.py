"""Say when the guard needs the system's `rescue`, which most processes never load. See Note [Leaving with no guard].

The routines here are those of the C library that a bad argument may be caught in. Each holds nothing when it faults.
"""

from collections.abc import Callable, Iterable
from typing import Final

# When a fault leaves nothing half done: at any depth; only before the routine has called another; or only if `longjmp`
# leaves it, which releases the lock of its stream.
ALWAYS, AT_ITS_START, BY_LONGJMP = 1, 2, 3

_PRINTS: Final = "printf fprintf vprintf vfprintf __printf_chk __fprintf_chk"
_TAKE_A_HANDLE: Final = """free realloc malloc_usable_size fclose fflush fread fwrite fgets fgetc getc fputc putc ungetc
    fseek ftell rewind feof ferror fileno"""
_STATELESS: Final = """
    memcpy memmove mempcpy memset memcmp bcmp memchr memrchr memmem strlen strnlen strcmp strncmp strcasecmp strncasecmp
    strcpy stpcpy strncpy strcat strncat strchr strrchr strstr strcasestr strspn strcspn strpbrk strtok strtok_r strsep
    strdup strndup strcoll atoi atol atoll atof strtol strtoll strtoul strtoull strtof strtod strtold __isoc23_strtol
    __isoc23_strtoll __isoc23_strtoul __isoc23_strtoull sprintf snprintf vsprintf vsnprintf asprintf __sprintf_chk
    __snprintf_chk sscanf __isoc99_sscanf __isoc23_sscanf qsort qsort_r bsearch getenv puts fputs frexp modf sincos"""

ROUTINES: Final = {
    name: rule
    for names, rule in ((_STATELESS, ALWAYS), (_TAKE_A_HANDLE, AT_ITS_START), (_PRINTS, BY_LONGJMP))
    for name in names.split()
}
# These make no frame, so the guard can leave them by itself.
_LEAVES: Final = frozenset("memcpy memmove memset memcmp bcmp memchr strlen strcmp".split())

_wanted: Final[list[bool]] = []
_loaders: Final[list[Callable[[], object]]] = []


def note_imports(names: Iterable[str]) -> None:
    """Want it if some code calls one of the routines, or starts threads of its own."""
    if not _wanted and any(name == "pthread_create" or (name in ROUTINES and name not in _LEAVES) for name in names):
        want()


def when_wanted(load: Callable[[], object]) -> None:
    _loaders.append(load)
    if _wanted:
        load()


def want() -> None:
    if not _wanted:
        _wanted.append(True)
        for load in _loaders:
            load()
