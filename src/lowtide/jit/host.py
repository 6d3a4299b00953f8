"""Find the target that this process runs on."""

import sys
from functools import cache

from lowtide.codegen.target import Target
from lowtide.objects.loading import Loading
from lowtide.support.errors import InputError
from lowtide.support.gc_pause import importing
from lowtide.targets import are_alike, find_target, for_loading, part_of


@cache
def host() -> Target:
    with importing():
        target = find_target("") if sys.maxsize >> 32 else None
    if target is None:
        raise InputError("the JIT does not run on this machine")
    return for_loading(target)


def check_target(triple: str) -> None:
    target = find_target(triple)
    if target is None or not are_alike(target, host()):
        raise InputError(f"code for {triple} cannot run here, on {host().triple}")


@cache
def loading(target: Target) -> Loading:
    try:
        found: Loading = part_of(target, "loading").LOADING
    except ModuleNotFoundError:
        raise InputError(f"the JIT does not run on {target.name}") from None
    return found
