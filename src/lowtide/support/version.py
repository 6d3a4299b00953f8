"""The version, which the package's metadata also reads."""

from importlib import import_module

VERSION = "0.2.0"
PRODUCER = f"lowtide {VERSION}"  # the same in both builds, since it goes into each object


def is_compiled() -> bool:
    """Whether this is the build that mypyc has compiled."""
    return not str(import_module("lowtide.ir.graph").__file__).endswith((".py", ".pyc"))


def build_name() -> str:
    return "compiled with mypyc" if is_compiled() else "pure Python"
