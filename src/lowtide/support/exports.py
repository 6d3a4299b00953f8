"""Let a package export names that are imported only when they are first used."""

from importlib import import_module
from typing import Any

from lowtide.support.gc_pause import importing


def export_lazily(namespace: dict[str, Any], homes: dict[str, str]) -> None:
    """Add lazy exports to a package's globals. `homes` has the names that each module under `lowtide` supplies."""
    modules = {name: f"lowtide.{module}" for module, names in homes.items() for name in names.split()}

    def find(name: str) -> object:
        if name not in modules:
            raise AttributeError(f"module '{namespace['__name__']}' has no attribute '{name}'")
        with importing():
            value = namespace[name] = getattr(import_module(modules[name]), name)
        return value

    namespace.update(__getattr__=find, __dir__=lambda: list(namespace["__all__"]))
