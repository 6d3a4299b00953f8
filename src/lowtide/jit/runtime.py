"""Compile the runtime for STG and Cmm programs when it is first needed, cache it, and load it."""

from enum import IntEnum, IntFlag
from functools import cache
from pathlib import Path
from typing import Final

from lowtide.codegen.target import Target
from lowtide.driver.compilation import Options, compile_inputs
from lowtide.jit.cache import identify, own_code
from lowtide.jit.host import host, loading
from lowtide.jit.loader.image import Image
from lowtide.jit.loader.process import Resolver
from lowtide.jit.traps import code_map
from lowtide.support.inputs import Input

SOURCES: Final = Path(__file__).parents[1] / "runtime"

_IMAGES: Final[list[Image]] = []  # all use the first; a lock in its place could be held during a fork


class Status(IntEnum):
    """How a run ends."""

    DONE = 0
    OUT_OF_HEAP = 1
    OUT_OF_STACK = 2
    NEEDS_ITSELF = 3
    INTERRUPTED = 4
    UNCAUGHT = 5
    BUSY = 6
    WRONG_TYPE = 7


class Flags(IntFlag):
    STRESS = 1
    REPORT_STATISTICS = 2
    ARRAY_BARRIERS = 4


@cache
def runtime_object(target: Target) -> bytes:
    """The runtime as an object file."""
    paths = sorted(path for path in SOURCES.rglob("*") if path.suffix in (".cmm", ".h"))
    sources = [Input(path.name, path.read_text("utf-8")) for path in paths]
    main = SOURCES / "runtime.cmm"
    inputs = [Input(str(main), main.read_text("utf-8"))]
    options = Options(target=target, definitions=[f"FOR_{target.abi.system.upper()}"])
    return own_code(identify(sources), lambda: compile_inputs(inputs, options)[0], target)


def runtime_symbols() -> dict[str, int]:
    """The addresses in the one copy that this process loads. Its state is apart, so all libraries share it."""
    if not _IMAGES:
        image = Image(runtime_object(host()), loading(host()), Resolver({}, []))
        code_map.add(image, is_support=True)
        _IMAGES.append(image)
    return _IMAGES[0].addresses
