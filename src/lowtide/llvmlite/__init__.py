"""A stand-in for `llvmlite.binding`, which is `lowtide.llvmlite.binding`. `llvmlite.ir` stays llvmlite's own."""

import sys
from importlib import import_module

from lowtide.support.errors import UsageError


def install() -> None:
    """Make every later import of `llvmlite.binding` give the stand-in, for code that you would rather not change."""
    binding = import_module("lowtide.llvmlite.binding")
    if sys.modules.setdefault("llvmlite.binding", binding) is not binding:
        raise UsageError("llvmlite.binding is already imported: call `install` before whatever imports it")
    vars(import_module("llvmlite"))["binding"] = binding
