"""Read a command's inputs. LLVM bitcode is turned into text by an installed `llvm-dis` or clang, which only prints it.

A release of LLVM reads the bitcode of earlier ones, so the newest tools are tried first.
"""

import os
from collections.abc import Iterator
from typing import Final

from lowtide.cli import system
from lowtide.support.errors import InputError
from lowtide.support.files import trying_to
from lowtide.support.inputs import Input, is_bitcode, read_bytes

_SUFFIXES: Final = [*(f"-{version}" for version in range(22, 13, -1)), ""]
_PRINT: Final = "-w -x ir -S -emit-llvm -Xclang -disable-llvm-passes -o - -".split()


def read_input(path: str) -> Input:
    """Read a file, or standard input if the path is `-`."""
    return as_input(path, read_bytes(path)) if path != "-" else as_input("<stdin>", system.read_standard_input())


def as_input(name: str, content: bytes) -> Input:
    return Input(name, _text_of_bitcode(name, content) if is_bitcode(content) else content)


def _text_of_bitcode(name: str, bitcode: bytes) -> bytes:
    from subprocess import PIPE, Popen

    complaint = ""
    for command in _commands(bitcode):
        with trying_to(f"run {command[0]}"):
            with system.running(command, Popen.terminate, stdin=PIPE, stdout=PIPE, stderr=PIPE) as tool:
                text, said = tool.communicate(bitcode)
        if not tool.returncode:
            return text
        complaint = complaint or os.fsdecode(said).strip().partition("\n")[0]
    advice = "install the llvm-dis of the release that wrote it, or a later one (apt install llvm)"
    raise InputError(f"{name} is LLVM bitcode, which no program here can read: {advice}\n{complaint}".strip())


def _commands(bitcode: bytes) -> Iterator[list[str]]:
    from lowtide.frontends.llvm.bitstream import triple_of

    names = [f"{tool}{suffix}" for suffix in _SUFFIXES for tool in ("llvm-dis", "clang")]
    for name in filter(None, [*names, os.environ.get("LOWTIDE_CLANG")]):
        path = system.find_program(name)
        if path and name.startswith("llvm-dis"):
            yield [path, "-o", "-"]
        elif path:  # clang replaces the module's triple with its own
            triple = triple_of(bitcode)
            yield [path, *([f"--target={triple}"] if triple.isprintable() and triple else []), *_PRINT]
