"""Let a package export names that are imported only when they are first used."""

from functools import partial
from importlib import import_module
from typing import Any, NoReturn

from lowtide.support.gc_pause import importing
from lowtide.support.host import UnsupportedHost


def export_lazily(namespace: dict[str, Any], homes: dict[str, str]) -> None:
    """Add lazy exports to a package's globals. `homes` has the names that each module under `lowtide` supplies."""
    modules = {name: f"lowtide.{module}" for module, names in homes.items() for name in names.split()}

    def find(name: str) -> object:
        if name not in modules:
            raise AttributeError(f"module '{namespace['__name__']}' has no attribute '{name}'")
        try:
            with importing():
                value = namespace[name] = getattr(import_module(modules[name]), name)
        except UnsupportedHost as error:  # which must wait for a call, or `import *` would fail too
            return partial(_refuse, error)
        return value

    namespace.update(__getattr__=find, __dir__=lambda: list(namespace["__all__"]))


def _refuse(error: UnsupportedHost, /, *arguments: object, **keywords: object) -> NoReturn:
    raise error
