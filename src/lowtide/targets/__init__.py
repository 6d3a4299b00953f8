"""The targets, by name. Each is imported only when it is chosen."""

from importlib import import_module
from types import ModuleType
from typing import Final

from lowtide.codegen.abi import Abi
from lowtide.codegen.target import NATIVE, Target
from lowtide.support.errors import InputError, Place, UsageError
from lowtide.support.host import SYSTEM, machine

# Each target's folder, by the names that triples and hosts give it.
_FOLDERS: Final = {
    **dict.fromkeys(["x86_64", "x86-64", "amd64"], "x86_64"),
    **dict.fromkeys(["aarch64", "arm64"], "aarch64"),
    **dict.fromkeys(["sparc64", "sparcv9"], "sparcv9"),
}
# The module that holds the ABI, by the target's folder and the system.
_ABIS: Final = {
    ("x86_64", "linux"): "system_v",
    ("x86_64", "windows"): "windows",
    ("x86_64", "msvc"): "msvc",
    ("aarch64", "linux"): "aapcs64",
    ("aarch64", "darwin"): "apple",
    ("sparcv9", "linux"): "system_v",
}
NAMES: Final = ("x86_64", "aarch64", "sparc64")
OTHER_SYSTEMS: Final = ("x86_64-w64-windows-gnu", "arm64-apple-macos")  # the targets that are not for Linux
# The system that a word of a triple stands for. The first that is found counts, and a triple with none is Linux's.
_SYSTEMS: Final = {
    **dict.fromkeys(["cygwin", "cygnus", "wasi", "gnux32", "ilp32"], "other"),
    "msvc": "msvc",
    **dict.fromkeys(["windows", "mingw"], "windows"),
    **dict.fromkeys(["darwin", "macos"], "darwin"),
    "apple": "other",
}


def names_no_machine(triple: str) -> bool:
    return triple.partition("-")[0] in ("", "unknown")


def find_target(triple: str) -> Target | None:
    """Find a target by a triple or just its first part. One that is empty or unknown stands for this machine."""
    words = f"{triple} {SYSTEM}" if names_no_machine(triple) else triple
    system = next((name for word, name in _SYSTEMS.items() if word in words), "linux")
    architecture = machine() if names_no_machine(triple) else triple
    folder = _FOLDERS.get(architecture) or _FOLDERS.get(architecture.partition("-")[0], "")
    if (folder, system) not in _ABIS:
        return None
    return _target_for(folder, import_module(f"lowtide.targets.{folder}.{_ABIS[folder, system]}").ABI)


def _target_for(folder: str, abi: Abi) -> Target:
    target: Target = import_module(f"lowtide.targets.{folder}.target").target_for(abi)
    return target


def for_loading(target: Target) -> Target:
    """The same target, for code that the JIT loads."""
    return _target_for(_FOLDERS[target.name], target.abi.for_loading())


def are_alike(first: Target, second: Target) -> bool:
    """Whether IR for one target also suits another."""
    return (first.name, first.layout) == (second.name, second.layout)


def tool_prefix(target: Target) -> str:
    """What the names of GNU's cross tools start with."""
    return target.abi.tool_prefix or f"{target.name}-linux-gnu"


def choose_target(triple: str, place: Place | None = None) -> Target:
    """Find a target as `find_target` does, or refuse the triple. `place` is where that is written."""
    target = find_target(triple)
    if target is None:
        what = f"the target '{triple}'" if triple else "this machine"
        choices = f"Linux on one of {', '.join(NAMES)}, or {', '.join(OTHER_SYSTEMS)}"
        raise InputError(f"{what} is not supported: choose {choices}", place)
    return target


def is_this_machine(target: Target) -> bool:
    return _has_this_processor(target) and target.abi.system == SYSTEM


def _has_this_processor(target: Target) -> bool:
    return _FOLDERS.get(machine()) == _FOLDERS[target.name]


def for_cpu(target: Target, cpu: str) -> Target:
    """The same target, free to use all that a processor has."""
    if cpu not in target.cpus:
        choices = ", ".join(target.cpus)
        raise UsageError(f"the processor '{cpu}' is not known for {target.name}: choose one of {choices}")
    if cpu == NATIVE and not _has_this_processor(target):
        raise UsageError(f"the processor '{NATIVE}' is this machine's, which is not one for {target.name}")
    return target.for_cpu(cpu)


def part_of(target: Target, name: str) -> ModuleType:
    """Import a module of a target's folder that only some users need, such as its `loading`."""
    return import_module(f"lowtide.targets.{_FOLDERS[target.name]}.{name}")
