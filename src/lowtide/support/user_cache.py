"""Where Lowtide keeps what it builds for itself. Everything there is keyed by version, and may be deleted."""

import os
from functools import cache
from pathlib import Path

from lowtide.support.version import VERSION


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "lowtide")


@cache
def compiler_stamp() -> str:
    """A string that changes with any of Lowtide's sources, as the version does not during development."""
    import hashlib

    files = sorted(path for path in Path(__file__).parents[1].rglob("*") if path.suffix in (".py", ".h", ".stg", ".hs"))
    states = [(status.st_size, status.st_mtime_ns) for status in map(Path.stat, files)]
    return f"{VERSION}-{hashlib.sha256(repr(states).encode()).hexdigest()[:16]}"
