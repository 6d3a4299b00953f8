"""What the JIT needs of the system that it runs on. Each system has a folder, under the name in `support/host.py`.

A folder has three parts, which `interface.py` describes. They are apart so that each is imported only when it is
needed: `loading` by any use of the JIT, `traps` at the first call, and `code` if the guard is not in the user's cache.

It may also have `thread_data`, `debugger`, `interposition` and `rescue`, as Linux has. Without one, that feature is
refused or left out. `posix/` is no system, but what several of them share.
"""

from functools import cache
from importlib import import_module
from types import ModuleType

from lowtide.support.host import SYSTEM, UnsupportedHost


@cache
def optional_part(name: str) -> ModuleType | None:
    path = f"lowtide.jit.hosts.{SYSTEM}.{name}"
    try:
        return import_module(path)
    except ModuleNotFoundError as error:
        if not path.startswith(error.name or "?"):
            raise
        return None


def part(name: str, purpose: str = "running code in this process") -> ModuleType:
    """Import a module of this system's folder. If there is none, what it is for is refused."""
    found = optional_part(name)
    if found is None:
        raise UnsupportedHost(purpose)
    return found
