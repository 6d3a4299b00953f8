"""Make ctypes pointers to a library's functions, and ctypes objects for its variables."""

import ctypes
from functools import lru_cache
from typing import Any, NoReturn

from lowtide.builder.types import FixedArray, is_aggregate, u8
from lowtide.jit.ctypes_types import ctypes_type
from lowtide.jit.failures import ArgumentError
from lowtide.jit.frames import NAME
from lowtide.jit.program import Program
from lowtide.jit.trampolines import c_entry


def function_pointer(program: Program, name: str) -> Any:
    signature = program.known_signature(name, f"ctypes cannot describe '{name}'")
    all_types = signature.result, *signature.parameters
    if signature.convention == "tail" or (signature.convention != "c" and any(map(is_aggregate, all_types))):
        raise ArgumentError(f"'{name}' does not follow C's convention, which is all that ctypes knows")
    if any(isinstance(type_, FixedArray) for type_ in all_types):
        raise ArgumentError(f"'{name}' passes an array by value, which ctypes cannot")
    # Only this kind of prototype looks for an exception. The entry releases the GIL itself.
    prototype, address = ctypes.PYFUNCTYPE(*map(ctypes_type, all_types)), program.image.addresses[name]
    if name not in program.c_entries:
        program.c_entries.setdefault(name, c_entry(address, signature, program.release_gil, program.throws))
    pointer: Any = prototype(program.c_entries[name].addresses[NAME])
    pointer._owner, pointer._direct_address = program, address
    return pointer


class _Strict:
    """Refuses an assignment to an unknown attribute, which ctypes would accept and never pass on to the variable."""

    _owner: object = None

    def __setattr__(self, name: str, value: object) -> None:
        if not hasattr(type(self), name):
            raise ArgumentError(f"this variable has no '{name}': a scalar has `value`, a struct fields, an array items")
        super().__setattr__(name, value)


class _Constant:
    def __setattr__(self, key: object, value: object) -> NoReturn:
        raise ArgumentError("this variable is constant")

    __setitem__ = __setattr__


@lru_cache(256)
def _guarded(shape: Any, guard: type) -> Any:
    return type(shape)(shape.__name__, (guard, shape), {})


def variable(program: Program, name: str) -> Any:
    """The ctypes object for a variable. A constant is copied, since a write to the real one would end the process."""
    address, (size, is_constant, type_) = program.image.addresses[name], program.variable(name)
    shape = ctypes_type(type_) if type_ is not None and type_.alignment <= 8 else ctypes_type(u8) * size
    if is_constant:
        return _guarded(shape, _Constant).from_buffer_copy(shape.from_address(address))
    view = _guarded(shape, _Strict).from_address(address)
    view._owner = program
    return view
