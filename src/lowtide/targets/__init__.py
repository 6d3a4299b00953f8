"""The targets, by name. Each is imported only when it is chosen."""

import os
from importlib import import_module
from types import ModuleType
from typing import Final

from lowtide.codegen.target import Target

# Each target's folder, by the names that triples and hosts give it.
_FOLDERS: Final = {
    **dict.fromkeys(["x86_64", "x86-64", "amd64"], "x86_64"),
    **dict.fromkeys(["aarch64", "arm64"], "aarch64"),
    **dict.fromkeys(["sparc64", "sparcv9"], "sparcv9"),
}
NAMES: Final = ("x86_64", "aarch64", "sparc64")
_FOREIGN: Final = ("apple", "darwin", "macos", "windows", "mingw", "cygwin", "wasi", "gnux32", "ilp32")


def find_target(triple: str) -> Target | None:
    """By a triple or just its first part. One that is empty or unknown stands for this machine."""
    if any(word in triple for word in _FOREIGN):
        return None
    architecture = os.uname().machine.lower() if triple.partition("-")[0] in ("", "unknown") else triple
    folder = _FOLDERS.get(architecture) or _FOLDERS.get(architecture.partition("-")[0])
    if folder is None:
        return None
    target: Target = import_module(f"lowtide.targets.{folder}.target").TARGET
    return target


def part_of(target: Target, name: str) -> ModuleType:
    """A module in a target's folder that only some users need, such as its `c_abi`."""
    return import_module(f"lowtide.targets.{_FOLDERS[target.name]}.{name}")
