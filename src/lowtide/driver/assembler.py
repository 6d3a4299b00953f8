"""Make an object file with the system's assembler, for a module that has assembly text of its own."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from typing import Final

from lowtide.codegen.target import Target
from lowtide.objects.model import MACH_O, ObjectFile, Text
from lowtide.objects.text import TEXT_STARTS
from lowtide.support.errors import InputError, Place
from lowtide.support.files import trying_to
from lowtide.targets import is_this_machine, tool_prefix

MOST_WARNINGS: Final = 20

Warn = Callable[[str, Place | None], None]

_MESSAGE: Final = r"(?mi)^.*?(?::(\d+)(?::\d+)?)?: (Error|Fatal error|Warning): (.*)"


def assemble(file: ObjectFile, target: Target, warn: Warn) -> bytes:
    texts = [text for text in file.texts() if text.lines]
    source = file.format.write_assembly(file)
    find = _find_clang if target.assembly_syntax().is_for_clang else _find_assembler
    command = find(target, next(text.places[0] for text in texts if text.size))
    with trying_to("run the assembler"), tempfile.TemporaryDirectory(prefix="lowtide-") as folder:
        output = os.path.join(folder, "module.o")
        done = subprocess.run(
            [*command, *target.assembly_syntax().assembler_flags, "-o", output],
            input=source.encode(errors="surrogateescape"),
            capture_output=True,
            env=os.environ | {"LC_ALL": "C"},
            check=False,
        )
        _report(done.stderr.decode(errors="replace"), done.returncode, source, texts, warn)
        with open(output, "rb") as stream:
            return stream.read()


def _find_clang(target: Target, place: Place | None) -> list[str]:
    if target.abi.object_format.name != MACH_O:
        raise InputError("inline assembly is not supported in the JIT on macOS: make an object file", place)
    name = os.environ.get("LOWTIDE_CLANG") or "clang"
    found = shutil.which(name)
    if found is None:
        advice = "install it, or set LOWTIDE_CLANG"
        raise InputError(f"inline assembly for macOS needs clang, and '{name}' is not on PATH: {advice}", place)
    return [found, f"--target={target.triple}"]


def _find_assembler(target: Target, place: Place | None) -> list[str]:
    triple = tool_prefix(target)
    name, package = ("as", "binutils") if is_this_machine(target) else (f"{triple}-as", f"binutils-{triple}")
    found = shutil.which(name) or shutil.which(f"{triple}-as")
    if found is None:
        advice = f"install it (apt install {package.replace('_', '-')})"
        raise InputError(f"inline assembly needs the GNU assembler, and '{name}' is not on PATH: {advice}", place)
    return [found]


def _report(messages: str, status: int, source: str, texts: list[Text], warn: Warn) -> None:
    """Pass on the assembler's warnings and raise its first error, each at the statement that it is about."""
    found = re.findall(_MESSAGE, messages)
    lines = source.split("\n") if found else []
    places = _places(lines, texts)
    warnings: dict[str, Place | None] = {}
    for number, severity, message in found:
        index = int(number or 0) - 1
        quoted = f" '{' '.join(lines[index].split())[:200]}'" if 0 <= index < len(lines) else " this module"
        place = places.get(index)
        if severity.lower() != "warning":
            raise InputError(f"the assembler rejects{quoted}: {message}", place)
        warnings[f"the assembler warns of{quoted}: {message}"] = place
    if status:
        raise InputError(f"the assembler failed: {messages.strip()[-500:] or f'status {status}'}")
    for cause, place in list(warnings.items())[:MOST_WARNINGS]:
        warn(cause, place)


def _places(lines: list[str], texts: list[Text]) -> dict[int, Place | None]:
    """The place in the input of each line that came from one of the texts, by the line's index."""
    starts = [index + 1 for index, line in enumerate(lines) if line.strip() == TEXT_STARTS]
    return {index: x for start, text in zip(starts, texts, strict=False) for index, x in enumerate(text.places, start)}
