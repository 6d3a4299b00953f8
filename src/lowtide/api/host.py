"""The target that this process runs on."""

import sys
from importlib import import_module
from importlib.util import find_spec

from lowtide.codegen.target import Target
from lowtide.errors import InputError
from lowtide.objects.loading import Loading
from lowtide.targets import find_target


def host() -> Target:
    target = find_target("") if sys.platform == "linux" and sys.maxsize >> 32 else None
    if target is None:
        raise InputError("the JIT does not run on this machine")
    return target


def check_target(triple: str) -> None:
    if find_target(triple) is not host():
        raise InputError(f"code for {triple} cannot run here, on {host().name}")


def loading(target: Target) -> Loading:
    name = f"lowtide.targets.{target.name}.loading"
    if find_spec(name) is None:
        raise InputError(f"the JIT does not run on {target.name}")
    found: Loading = import_module(name).LOADING
    return found
