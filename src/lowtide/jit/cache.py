"""Keep compiled code in a folder, under a digest of everything that it was made from.

An entry is written whole and then renamed, so writers need no lock. It opens with a digest of its key
and content, so a damaged or misplaced one counts as absent, and is replaced.
"""

import contextlib
import marshal
import os
from collections.abc import Callable, Sequence
from typing import Any, Final, TypeVar, cast

from lowtide.codegen.target import Target
from lowtide.driver.sources import InMemory, Source
from lowtide.jit.host import host
from lowtide.support.errors import InputError
from lowtide.support.files import write_file
from lowtide.support.user_cache import cache_folder, compiler_stamp, digest

_T = TypeVar("_T")
_DIGEST_SIZE: Final = 32


def identify(sources: Sequence[Source]) -> list[tuple[str, bool, str]]:
    """What tells some sources from any others, as part of a key."""
    return [(x.name, True, x.fingerprint()) if isinstance(x, InMemory) else (x.name, False, x.text) for x in sources]


def cached(folder: str, key: object, make: Callable[[], _T]) -> _T:
    """Give what `make` gave before for a key, or else call it. The key and the result are plain data.

    A failure to write is ignored, since a cache that cannot be written is merely slow.
    """
    name = digest(ascii([compiler_stamp(), marshal.version, key]).encode())
    folder = os.path.expanduser(folder)
    path = os.path.join(folder, name.hex())
    with contextlib.suppress(OSError), open(path, "rb") as stream:
        if stream.read(_DIGEST_SIZE) == digest(name + (content := stream.read())):
            found: _T = marshal.loads(content)
            return found
    made = make()
    content = marshal.dumps(cast(Any, made))
    with contextlib.suppress(OSError, InputError):
        os.makedirs(folder, 0o700, exist_ok=True)
        write_file(path, digest(name + content) + content)
    return made


def own_code(key: object, make: Callable[[], bytes], target: Target | None = None) -> bytes:
    """An object file that Lowtide needs for itself, kept in the user's cache. By default it is for this machine."""
    folder = os.path.join(cache_folder(), "runtime")
    target = target or host()
    whole_key = [target.triple, target.abi.object_format.name, key]
    # With no home, or a relative one, the folder would be wherever the process happens to be.
    return cached(folder, whole_key, make) if os.path.isabs(folder) else make()
