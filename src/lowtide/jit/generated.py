"""Give the machine code that Lowtide builds for its own use: the guard, the signal handlers and the trampolines.

It comes from the user's cache if it can, so that most processes neither build it nor import the builder.
"""

from importlib import import_module

from lowtide.builder import compiling
from lowtide.driver.compilation import Options, compile_inputs
from lowtide.jit import host
from lowtide.jit.cache import own_code
from lowtide.jit.loader.image import Image
from lowtide.jit.loader.process import Resolver


def generated(module: str, function: str, *arguments: object, key: object = None) -> bytes:
    """The object file for the source that a function builds. `key` stands for its arguments, as plain data."""

    def make() -> bytes:
        # Optimisation would gain nothing on code that is mostly calls.
        sources = compiling.read_sources(getattr(import_module(module), function)(*arguments))
        return compile_inputs(sources, Options(0, host.host()))[0]

    return own_code([module, function, key], make)


def load(data: bytes, symbols: dict[str, int], keep: object = None) -> Image:
    return Image(data, host.loading(host.host()), Resolver(symbols, []), keep)
