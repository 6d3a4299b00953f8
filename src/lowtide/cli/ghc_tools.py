"""The programs that GHC runs under `lowtide-ghc`, in place of its assembler and of LLVM's `opt` and `llc`.

Note [Serving GHC]
To import the compiler takes as long as to compile a small module. So GHC runs only `ghc_client.py`, which hands its
arguments through a socket to the process of `lowtide-ghc` itself. If that is busy with another module, as under
`ghc -j`, the client runs this file instead.
"""

import gc
import os
import re
import shutil
import socket
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from subprocess import Popen
from typing import Final

from lowtide.cli import system
from lowtide.cli.ghc_client import SOCKET_VARIABLE
from lowtide.cli.reading import read_input
from lowtide.cli.signals import tidying_up
from lowtide.driver.compilation import Options, compile_inputs
from lowtide.support.errors import Error, InputError
from lowtide.support.files import trying_to
from lowtide.targets import choose_target

_PATIENCE: Final = 0.02  # seconds between looks at whether GHC has ended


def assemble(words: list[str]) -> None:
    """Compile the STG that a module's assembly names. Other assembly is Lowtide's or a C compiler's, or is refused."""
    source, output = words[words.index("-c") + 1], words[words.index("-o") + 1]
    text = Path(source).read_bytes()
    if marker := re.search(rb"lowtide-stg:([01]):([0-9a-f]+)", text):
        path = "".join(chr(int(digits, 16)) for digits in re.findall(rb".{6}", marker[2]))
        _compile(path, output, Options(level=2 * int(marker[1])))
    elif re.search(rb'^\s*\.ident\s+"GHC ', text, re.MULTILINE):
        raise Error(f"error: {output} would hold code from GHC's own generator, which Lowtide never uses")
    else:
        system.run_tool([system.find_linker(choose_target("")), *words])


def _files(words: list[str]) -> tuple[str, str]:
    """The input and the output of one of LLVM's tools, which GHC names last."""
    position = words.index("-o")
    return words[position - 1], words[position + 1]


def _optimise(words: list[str]) -> None:
    shutil.copyfile(*_files(words))


def _generate_code(words: list[str]) -> None:
    _compile(*_files(words), Options(emit="asm"))


def _compile(source: str, output: str, options: Options) -> None:
    data, _ = compile_inputs([read_input(source)], options._replace(jobs=system.default_jobs()))
    system.write_output(output, data)


TOOLS: Final = {"as": assemble, "opt": _optimise, "llc": _generate_code}


def _status_of(tool: str, *words: str) -> int:
    return system.exit_status("lowtide-ghc", lambda: TOOLS[tool](list(words)))


def run_and_serve(command: list[str]) -> None:
    """Run GHC, and do the work of its tools until it ends. See Note [Serving GHC]."""
    with tidying_up(), tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as listener:
        path = os.path.join(folder, "socket")
        with suppress(OSError):  # a path may be too long for a socket, and each client then does its own work
            listener.bind(path)
            listener.listen()
        listener.settimeout(_PATIENCE)
        environment = os.environ | {SOCKET_VARIABLE: path}
        with trying_to("run ghc"), system.running(command, Popen.terminate, env=environment) as ghc:
            while listener.getsockname() and ghc.poll() is None:
                with suppress(TimeoutError), listener.accept()[0] as client:
                    _answer(client)
            ghc.wait()
    if ghc.returncode:
        raise InputError(f"{os.path.basename(command[0])} failed with {system.ending(ghc.returncode)}")


def _answer(client: socket.socket) -> None:
    with client.makefile("rb") as request:
        status = _status_of(*os.fsdecode(request.read()).split("\0"))
    if status == system.INTERRUPTED:
        raise KeyboardInterrupt
    with suppress(BrokenPipeError):
        client.sendall(bytes([status]))
    if not gc.isenabled():  # while GHC works, free what is left, and put what has been imported out of sight
        gc.collect()
        gc.freeze()


if __name__ == "__main__":
    sys.exit(_status_of(*sys.argv[1:]))
