"""Where Lowtide keeps what it builds for itself. Everything there is keyed by version, and may be deleted."""

import os
from pathlib import Path


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "lowtide")
