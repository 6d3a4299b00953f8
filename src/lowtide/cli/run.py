"""`lowtide run`: load a program into this process, and hand the process over to it."""

import ctypes
import locale
import os
from collections.abc import Sequence
from ctypes import c_int, c_size_t, c_void_p

from lowtide.cli.runtime import Start
from lowtide.codegen.target import Target
from lowtide.ir.module import Function, Module
from lowtide.ir.types import VOID
from lowtide.jit import hosts
from lowtide.jit.host import loading
from lowtide.jit.loader.allocators import is_allocator
from lowtide.jit.loader.image import Image
from lowtide.jit.loader.prepare import prepare
from lowtide.jit.loader.process import HOST, Resolver, c_function, open_library
from lowtide.support.errors import InputError


def prepare_program(module: Module, start: Start) -> None:
    start.find(module)
    main = module.symbols.get("main")
    if not start.is_found:
        raise InputError("there is no function 'main' to run")
    if not start.starter and isinstance(main, Function) and main.signature.result.type is VOID:
        raise InputError("'main' must return its exit status, as an i32", main.place)
    prepare(module)


def load(data: bytes, target: Target, libraries: Sequence[str], folders: Sequence[str], start: Start) -> Image:
    return Image(data, loading(target), Resolver(start.symbols(), [open_library(name, folders) for name in libraries]))


def hand_over(image: Image, arguments: Sequence[str], start: Start) -> None:
    """Run the program, and never return: it ends through C's `exit`, which runs its handlers and flushes streams."""
    locale.setlocale(locale.LC_ALL, "C")
    strings = [ctypes.create_string_buffer(os.fsencode(argument)) for argument in arguments]
    vector = (c_void_p * (len(strings) + 1))(*map(ctypes.addressof, strings))
    environment = HOST.prepare_for_main()
    if allocator := {name: address for name, address in image.addresses.items() if is_allocator(name)}:
        hosts.part("interposition", "running a program that replaces the allocator").interpose(allocator)
    constructor = ctypes.PYFUNCTYPE(None, c_int, c_void_p, c_void_p)
    image.start(lambda address: constructor(address)(len(strings), vector, environment))
    if start.starter:
        starter = ctypes.CFUNCTYPE(c_int, c_void_p, c_size_t, c_size_t, c_size_t)(start.symbols()[start.starter])
        status = starter(image.addresses[start.entry], *start.settings())
    else:
        main = ctypes.CFUNCTYPE(c_int, c_int, c_void_p, c_void_p)(image.addresses["main"])
        status = main(len(strings), vector, environment)
    c_function("exit", None, c_int)(status)
