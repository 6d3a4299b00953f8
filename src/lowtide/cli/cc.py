"""`lowtide-cc` and `lowtide-c++`: clang parses, Lowtide optimises and generates code, and the system links.

Clang is only ever asked for IR with its passes off, or for work that generates no code: preprocessing,
precompiling a header and assembling.
"""

import os
import re
import shutil
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Final, Literal

from lowtide.cli import system
from lowtide.cli.cc_arguments import Invocation, Kind, Source, Stage, parse
from lowtide.cli.progress import ProgressLine
from lowtide.cli.system import UsageError
from lowtide.codegen.target import BASELINE
from lowtide.driver import Options, compile_inputs
from lowtide.errors import Error, InputError
from lowtide.inputs import Input
from lowtide.ir.monitor import Monitor
from lowtide.targets import NAMES, choose_target
from lowtide.version import VERSION

_CLANGS: Final = ["clang", *(f"clang-{version}" for version in range(22, 13, -1))]
_ONLY_PARSE: Final = ["-S", "-emit-llvm", "-Xclang", "-disable-llvm-passes", "-o", "-"]
# Hardening that a correct program cannot observe, so it is no reason to stop a build. The last of each kind counts.
_UNDONE_HARDENING: Final = [
    (re.compile(r"-f(?:no-)?stack-protector.*"), "-fno-stack-protector"),
    (re.compile(r"-fcf-protection.*"), "-fcf-protection=none"),
    (re.compile(r"-mbranch-protection=.*"), "-mbranch-protection=none"),
]
# With these the linker writes the output's path into another file, so it must be given the real one.
_NAMES_THE_OUTPUT: Final = re.compile(r"(?:^|,)--?dependency-file\b")
_HELP: Final = """\
usage: {program} [options] file...

Takes the arguments of cc. Clang parses, Lowtide optimises and generates code, and the system links.

  -c, -S, -E       stop at an object file, at assembly, or after preprocessing
  -S -emit-llvm    write LLVM IR, as Lowtide's optimiser leaves it
  -o FILE          name the output
  -O0, -O1, -O2    how hard to optimise (default: -O0); -O3 and -Os mean -O2
  -g               write line tables
  --target=T       {targets} (default: this machine)
  @FILE            read more arguments from a file

Other options go to clang or to the linker. Set LOWTIDE_CLANG to choose a clang."""


def main_c(arguments: Sequence[str] | None = None) -> int:
    return _main("lowtide-cc", arguments, cxx=False)


def main_cxx(arguments: Sequence[str] | None = None) -> int:
    return _main("lowtide-c++", arguments, cxx=True)


def _main(program: str, arguments: Sequence[str] | None, cxx: bool) -> int:
    words = sys.argv[1:] if arguments is None else arguments
    return system.exit_status(program, lambda: _Driver(program, parse(words), cxx).run())


def _find_clang() -> str:
    chosen = os.environ.get("LOWTIDE_CLANG")
    for name in [chosen] if chosen else _CLANGS:
        if found := shutil.which(name):
            return found
    if chosen:
        raise Error(f"error: LOWTIDE_CLANG names '{chosen}', which is not a program")
    raise Error("error: parsing C and C++ needs clang 14 to 22: install it (apt install clang), or set LOWTIDE_CLANG")


def _translate(source: Input, options: Options) -> bytes:
    with ProgressLine() as line:
        return compile_inputs([source], options, Monitor(progress=line.show))[0]


class _Driver:
    def __init__(self, program: str, invocation: Invocation, cxx: bool) -> None:
        self._program = program
        self._invocation = invocation
        self._cxx = cxx
        try:
            self._target = choose_target(invocation.triple)
        except InputError as error:
            raise UsageError(str(error)) from None

    def run(self) -> None:
        invocation, sources = self._invocation, self._invocation.sources
        has_inputs = bool(sources) or (invocation.stage is Stage.LINK and invocation.has_linker_input)
        if invocation.queries or (not has_inputs and "-v" in invocation.front_end):
            self._answer((invocation.queries or ["-v"])[0])
            return
        if not has_inputs:
            raise UsageError("error: no input files" if invocation.stage is Stage.LINK else "error: nothing to compile")
        self._check_output()
        if invocation.stage is Stage.FRONT_END or (sources and all(s.kind is Kind.HEADER for s in sources)):
            output = [] if invocation.output is None else ["-o", invocation.output]
            system.run_tool([*self._clang(*sources), *output])
            return
        self._warn_of_hardening()
        if invocation.stage is Stage.LINK:
            self._link(invocation.output or "a.out")
            return
        suffix = ".ll" if invocation.emit_llvm else ".s" if invocation.stage is Stage.ASSEMBLY else ".o"
        for source in sources:
            output_name = invocation.output or Path(source.path).stem + suffix
            system.refuse_to_overwrite(output_name, [source.path])
            self._compile(source, output_name, output_name)

    def _answer(self, query: str) -> None:
        """Build systems choose their flags by clang's version, and look for libraries where the linker does."""
        if query == "--help":
            print(_HELP.format(program=self._program, targets=", ".join(NAMES)))
        elif re.match(r"--?print-(?:search|file|prog|libgcc|multi|sysroot)", query):
            system.run_tool([system.find_linker(self._target, self._cxx), query])
        else:
            if query in ("--version", "-v"):
                stream = sys.stderr if query == "-v" else sys.stdout
                print(f"{self._program} {VERSION}, with clang as its front end", file=stream, flush=True)
            system.run_tool([*self._clang(), "-dumpversion" if query == "-dumpfullversion" else query])

    def _check_output(self) -> None:
        invocation = self._invocation
        if invocation.emit_llvm and invocation.stage > Stage.ASSEMBLY:
            raise UsageError("error: -emit-llvm needs -S, since Lowtide writes no bitcode")
        if invocation.output is not None:
            if invocation.stage in (Stage.ASSEMBLY, Stage.OBJECT) and len(invocation.sources) > 1:
                raise UsageError("error: -o names one output, but -c and -S make one for each input")
            objects = [item for item in invocation.link_line if isinstance(item, str) and os.path.isfile(item)]
            system.refuse_to_overwrite(invocation.output, [*(source.path for source in invocation.sources), *objects])

    def _warn_of_hardening(self) -> None:
        flags = self._invocation.front_end
        for kind, off in _UNDONE_HARDENING if self._invocation.sources and "-w" not in flags else []:
            last = next(filter(kind.fullmatch, reversed(flags)), off)
            if last != off:
                print(f"{self._program}: warning: {last} has no effect on Lowtide's code", file=sys.stderr)

    def _clang(self, *sources: Source) -> list[str]:
        triple = self._invocation.triple if "-" in self._invocation.triple else f"{self._target.name}-linux-gnu"
        command = [_find_clang(), *["--driver-mode=g++"] * self._cxx, f"--target={triple}", *self._invocation.front_end]
        return command + [word for source in sources for word in ("-x", source.language, source.path)]

    def _dependency_flags(self, product: str) -> list[str]:
        """Clang would name the dependency file, and the target in it, after its own output."""
        flags = self._invocation.front_end
        if "-MD" not in flags and "-MMD" not in flags:
            return []
        has_file, has_target = (any(flag.startswith(kinds) for flag in flags) for kinds in ("-MF", ("-MT", "-MQ")))
        return ["-MF", os.path.splitext(product)[0] + ".d"] * (not has_file) + ["-MQ", product] * (not has_target)

    def _compile(self, source: Source, output: str, product: str) -> None:
        """`product` is what a makefile knows the result as."""
        invocation = self._invocation
        emit: Literal["obj", "asm", "llvm"] = "obj"
        if invocation.stage is Stage.ASSEMBLY:
            emit = "llvm" if invocation.emit_llvm else "asm"
        cpu = invocation.architecture if invocation.architecture in self._target.cpus else BASELINE
        options = Options(level=invocation.level, target=self._target, emit=emit, cpu=cpu, jobs=system.default_jobs())
        if source.kind is Kind.IR:
            system.write_output(output, _translate(system.read_input(source.path), options))
            return
        command = [*self._clang(source), *self._dependency_flags(product)]
        if source.kind is not Kind.SOURCE:
            system.run_tool([*command, "-Qunused-arguments", "-c" if emit == "obj" else "-S", "-o", output])
            return
        text = system.tool_output([*command, *_ONLY_PARSE])
        try:
            data = _translate(Input(source.path, text), options)
        except InputError as error:  # its line and column are in IR that the user never sees
            excerpt = "" if error.place is None else f"\nin clang's IR:\n{error.place.excerpt()}"
            raise Error(f"{source.path}: error: {error.cause}{excerpt}") from None
        system.write_output(output, data)

    def _link(self, output: str) -> None:
        command = [system.find_linker(self._target, self._cxx)]
        with tempfile.TemporaryDirectory(prefix="lowtide-") as folder:
            for number, item in enumerate(self._invocation.link_line):
                if isinstance(item, str):
                    command.append(item)
                elif item.kind is not Kind.HEADER:
                    stem = Path(item.path).stem
                    command.append(os.path.join(folder, f"{stem}-{number}.o"))
                    self._compile(item, command[-1], self._invocation.output or stem + ".o")
            if any(_NAMES_THE_OUTPUT.search(word) for word in command[1:]):
                system.run_tool([*command, "-o", output])
                return
            with system.replacing(output) as scratch:
                system.run_tool([*command, "-o", scratch])
