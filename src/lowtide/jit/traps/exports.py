"""The guard's functions that other generated code, and Python, may call."""

from typing import Any, Final

from lowtide.builder.module import Module
from lowtide.builder.types import Pointer, Signature, Type, boolean, i32, i64, ptr, u32, u64
from lowtide.jit.traps.state import CALL, THREAD

BODY: Final = Signature(None, [ptr])

EXPORTS: Final[dict[str, tuple[Type | None, list[Type]]]] = {
    "lowtide.guard": (None, [BODY, ptr, boolean]),
    "lowtide.guard_with": (None, [Pointer(CALL), BODY, ptr, boolean]),
    "lowtide.guard_for_c": (None, [BODY, ptr, boolean]),
    "lowtide.call_back": (None, [ptr, ptr]),
    "lowtide.protect_code": (None, [i32]),
    "lowtide.stop": (None, [i32, ptr, i64, i64]),
    "lowtide.is_in_call": (boolean, []),
    "lowtide.threw_bare": (boolean, []),
    "lowtide.abort": (None, []),
    "lowtide.assert_fail": (None, [ptr, ptr, u32, ptr]),
    "lowtide.assert_rtn": (None, [ptr, ptr, u32, ptr]),
    # For the system's handlers.
    "lowtide.set_waiting": (None, [Pointer(THREAD), boolean]),
    "lowtide.kind_of_code": (u64, [u64]),
    "lowtide.raise_orphan": (boolean, []),
    "lowtide.on_stop": (None, [ptr]),
    "lowtide.on_interrupt": (None, []),
    "lowtide.catch_fault": (boolean, [i32, u64, ptr]),
}


def call_export(module: Module, name: str, *arguments: object) -> Any:
    return module.declare(name, *EXPORTS[name])(*arguments)
