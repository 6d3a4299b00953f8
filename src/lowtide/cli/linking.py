"""Link with the system's compiler driver, and leave nothing else behind."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from tempfile import TemporaryDirectory
from typing import Final, NamedTuple

from lowtide.cli.signals import tidying_up
from lowtide.cli.system import run_tool
from lowtide.support.files import replacing, write_file

# With these the linker writes the output's path into another file, so it must be given the real one.
_NAMES_THE_OUTPUT: Final = re.compile(r"(?:^|,)--?dependency-file\b")


class Object(NamedTuple):
    """An object file that is still in memory."""

    stem: str  # for the linker's messages
    data: bytes


@contextmanager
def scratch_folder() -> Iterator[str]:
    with tidying_up(), TemporaryDirectory(prefix="lowtide-") as folder:
        yield folder


def link(linker: str, arguments: Sequence[str | Object], output: str) -> None:
    command = [linker]
    with scratch_folder() as folder:
        for number, argument in enumerate(arguments):
            if isinstance(argument, Object):
                command.append(os.path.join(folder, f"{argument.stem}-{number}.o"))
                write_file(command[-1], argument.data)
            else:
                command.append(argument)
        with nullcontext(output) if any(map(_NAMES_THE_OUTPUT.search, command)) else replacing(output) as path:
            run_tool([*command, "-o", path])
