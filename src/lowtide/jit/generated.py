"""Give the machine code that Lowtide builds for its own use: the guard, the signal handlers and the trampolines.

It comes from the user's cache if it can, so that most processes neither build it nor import the builder.
"""

from importlib import import_module

from lowtide.builder import compiling
from lowtide.jit import host
from lowtide.jit.cache import own_code
from lowtide.jit.loader.image import Image
from lowtide.jit.loader.process import Resolver


def generated(module: str, function: str, *arguments: object, key: object = None) -> bytes:
    """The object file for the Module that a function builds. `key` stands for its arguments, as plain data."""

    def make() -> bytes:
        # Optimisation would gain nothing on code that is mostly calls.
        return compiling.compile(getattr(import_module(module), function)(*arguments), level=0)

    return own_code([module, function, key], make)


def load(data: bytes, symbols: dict[str, int], keep: object = None) -> Image:
    return Image(data, host.loading(host.host()), Resolver(symbols, []), keep)
