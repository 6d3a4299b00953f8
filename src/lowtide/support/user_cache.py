"""Where Lowtide keeps what it builds for itself. Everything there is keyed by version, and may be deleted.

The first call of a compiled function comes here, so this avoids the slow imports of `pathlib` and `hashlib`.
"""

import os
from _blake2 import blake2b
from functools import cache

from lowtide.support.host import SYSTEM
from lowtide.support.version import VERSION


def cache_folder() -> str:
    usual = (os.environ.get("LOCALAPPDATA") if SYSTEM == "windows" else None) or os.path.expanduser("~/.cache")
    return os.path.join(os.environ.get("XDG_CACHE_HOME") or usual, "lowtide")


def digest(data: bytes) -> bytes:
    """A cryptographic digest of 32 bytes."""
    return blake2b(data, digest_size=32).digest()


@cache
def compiler_stamp() -> str:
    """A string that changes with any of Lowtide's sources, as the version does not during development."""
    folders, states = [os.path.dirname(os.path.dirname(__file__))], []
    while folders:
        for entry in os.scandir(folders.pop()):
            if entry.name.endswith((".py", ".h", ".stg", ".hs")):
                states.append((entry.stat().st_size, entry.stat().st_mtime_ns))
            elif entry.is_dir() and entry.name != "__pycache__":
                folders.append(entry.path)
    return f"{VERSION}-{digest(repr(sorted(states)).encode())[:8].hex()}"
