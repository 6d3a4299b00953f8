"""`lowtide-rustc`, which cargo runs in place of rustc if RUSTC_WRAPPER names it.

Rustc is told to leave each crate as bitcode that LLVM has not optimised, and Lowtide compiles that. In a library's
archive it is replaced afterwards. For anything that is linked, rustc runs this same program as its linker.
"""

import os
import re
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from subprocess import Popen
from typing import Final

from lowtide.cli import system
from lowtide.cli.linking import scratch_folder
from lowtide.cli.reading import as_input
from lowtide.driver.compilation import Options, compile_inputs
from lowtide.support.errors import InputError, UsageError
from lowtide.support.files import trying_to, write_file
from lowtide.support.inputs import is_bitcode, read_bytes

_AS_LINKER: Final = "LOWTIDE_RUSTC_LINK"  # set for rustc's children, to the level and the real linker
_LEAVE_BITCODE: Final = ["-Clinker-plugin-lto", "-Cno-prepopulate-passes", "-Ccodegen-units=1"]
_OVERRIDDEN: Final = re.compile(r"-C(?:lto|linker-plugin-lto|embed-bitcode|codegen-units|incremental|linker)(?:=.*)?")
_RUN_ONLY_BY_THE_BUILD: Final = re.compile(r"--crate-type=proc-macro|--crate-name=build_script_\w+")
_MAKES_NO_CODE: Final = re.compile(r"-vV|-V|--version|--print=.*|--emit=(?!.*\blink\b).*")
_AR: Final = ["ar", "--target=elf64-little"]  # or else its plugins would try to read the bitcode, and complain
_TAKES_A_VALUE: Final = ("-C", "--crate-type", "--crate-name", "--emit", "--print", "--out-dir")


def main(arguments: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if arguments is None else arguments)
    statuses: list[int] = []
    run = _link if _AS_LINKER in os.environ and not _names_a_compiler(words) else _wrap
    return system.exit_status("lowtide-rustc", lambda: statuses.append(run(words))) or statuses[0]


def _names_a_compiler(words: list[str]) -> bool:
    return bool(words) and not words[0].startswith(("-", "@")) and not words[0].endswith(".o")


def _wrap(words: list[str]) -> int:
    if not _names_a_compiler(words):
        raise UsageError("this runs rustc for cargo: use RUSTC_WRAPPER=lowtide-rustc cargo build")
    flags = _joined(words[1:])
    if any(_MAKES_NO_CODE.fullmatch(flag) or _RUN_ONLY_BY_THE_BUILD.fullmatch(flag) for flag in flags):
        return _status_of(words)
    level = {"0": 0, "1": 1}.get(_last_value(flags, "-Copt-level=", "2" if "-O" in flags else "0"), 2)
    environment = os.environ | {_AS_LINKER: f"{level} {_last_value(flags, '-Clinker=', 'cc')}"}
    kept = [flag for flag in flags if not _OVERRIDDEN.fullmatch(flag)]
    command = [words[0], *kept, *_LEAVE_BITCODE, f"-Clinker={os.path.abspath(sys.argv[0])}"]
    status = _status_of(command, environment)
    for name in [] if status else system.ask_tool([*command, "--print=file-names"]).splitlines():
        if name.endswith((".rlib", ".a")):
            _compile_archive(os.path.join(_last_value(flags, "--out-dir=", "."), name), level)
    return status


def _joined(words: list[str]) -> list[str]:
    """Rustc's arguments, with the value of each option that matters here joined to its name."""
    joined: list[str] = []
    for word in words:
        if joined and joined[-1] in _TAKES_A_VALUE:
            joined[-1] += word if joined[-1] == "-C" else f"={word}"
        else:
            joined.append(word)
    return joined


def _last_value(flags: list[str], prefix: str, default: str) -> str:
    return next((flag.removeprefix(prefix) for flag in reversed(flags) if flag.startswith(prefix)), default)


def _status_of(command: list[str], environment: dict[str, str] | None = None) -> int:
    """Run a program that explains its own failure. It inherits the descriptors of cargo's jobserver."""
    with trying_to(f"run {command[0]}"):
        with system.running(command, Popen.terminate, env=environment, close_fds=False) as program:
            status = program.wait()
    if status < 0:
        raise InputError(f"{command[0]} failed with {system.ending(status)}")
    return status


def _compile(name: str, bitcode: bytes, level: int) -> bytes:
    return compile_inputs([as_input(name, bitcode)], Options(level, jobs=system.default_jobs()))[0]


def _compile_archive(archive: str, level: int) -> None:
    """Replace the crate's own members of an archive. One that is left as bitcode would only mislead, and is removed."""
    try:
        with scratch_folder() as folder:
            system.run_tool([*_AR, f"--output={folder}", "x", archive])
            members = [path for path in sorted(Path(folder).iterdir()) if is_bitcode(path.read_bytes())]
            for path in members:
                path.write_bytes(_compile(path.name, path.read_bytes(), level))
            system.run_tool([*_AR, "rs", archive, *members])
    except BaseException:
        Path(archive).unlink(missing_ok=True)
        raise


def _link(words: list[str]) -> int:
    level, _, linker = os.environ[_AS_LINKER].partition(" ")
    if len(words) == 1 and words[0].startswith("@"):
        words = shlex.split(os.fsdecode(read_bytes(words[0][1:])))
    with scratch_folder() as folder:
        arguments = []
        for word in words:
            if word.endswith(".o") and os.path.isfile(word) and is_bitcode(content := read_bytes(word)):
                name = os.path.basename(word)
                write_file(word := os.path.join(folder, name), _compile(name, content, int(level)))
            if not word.startswith(("-Wl,-plugin-opt", "-Wl,--plugin-opt")):
                arguments.append(word)
        write_file(listed := os.path.join(folder, "arguments"), os.fsencode(shlex.join(arguments)))
        return _status_of([linker, f"@{listed}"])
