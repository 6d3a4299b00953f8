"""`lowtide-cc` and `lowtide-c++`: clang parses, Lowtide optimises and generates code, and the system links.

Clang is only ever asked for IR with its passes off, or for work that generates no code: preprocessing,
precompiling a header and assembling.
"""

import os
import re
import sys
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Final

from lowtide.cli import system
from lowtide.cli.cc_arguments import Invocation, Kind, Source, Stage, parse
from lowtide.cli.cc_back_end import BackEndFlags
from lowtide.cli.linking import Object, link, scratch_folder
from lowtide.cli.progress import ProgressLine
from lowtide.cli.reading import as_input, read_input
from lowtide.codegen.target import BASELINE
from lowtide.driver.compilation import Options, compile_inputs
from lowtide.ir.module import Module
from lowtide.ir.monitor import Monitor
from lowtide.support.errors import Error, InputError, UsageError
from lowtide.support.files import check_output, producing, trying_to
from lowtide.support.inputs import Input
from lowtide.support.version import VERSION
from lowtide.targets import NAMES, OTHER_SYSTEMS, choose_target, is_this_machine, tool_prefix

_CLANGS: Final = ["clang", *(f"clang-{version}" for version in range(22, 13, -1))]
_SUFFIXES: Final = {"obj": ".o", "asm": ".s", "llvm": ".ll"}
_ONLY_PARSE: Final = ["-S", "-emit-llvm", "-Xclang", "-disable-llvm-passes", "-o", "-"]
_OPENMP: Final = ("-fopenmp", "-fopenmp=libomp")
_HELP: Final = """\
usage: {program} [options] file...

Takes the arguments of cc. Clang parses, Lowtide optimises and generates code, and the system links.

  -c, -S, -E       stop at an object file, at assembly, or after preprocessing
  -S -emit-llvm    write LLVM IR, as Lowtide's optimiser leaves it
  -o FILE          name the output
  -O0, -O1, -O2    how hard to optimise (default: -O0); -O3 and -Os mean -O2
  -g               write debugging information; -g1 leaves out variables and types
  --target=T       {targets}
                   (default: this machine)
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
        if found := system.find_program(name):
            return found
    if chosen:
        raise InputError(f"LOWTIDE_CLANG names '{chosen}', which is not a program")
    raise InputError("parsing C and C++ needs clang 14 to 22: install it (apt install clang), or set LOWTIDE_CLANG")


def _last_of(choices: tuple[str, ...], flags: list[str]) -> str:
    return next((flag for flag in reversed(flags) if flag in choices), "")


def _is_object_or_rules(path: str) -> bool:
    """Whether a file is plainly an earlier output, so that clang need not be asked if it is a header."""
    with trying_to(f"read {path}"), open(path, "rb") as stream:
        return re.match(rb"\x7fELF|[^\s:]+\.o[ :]", stream.read(4096)) is not None


def _in_source_terms(refusal: InputError, text: Input) -> str:
    """The message for a refusal, whose own line and column are in IR that the user never sees."""
    from lowtide.frontends.llvm.origins import origin_of

    if refusal.place is None:
        return f"{text.name}: error: {refusal.cause}"
    function, line = origin_of(text.text, refusal.place)
    where = text.name
    if line is not None:
        where = line.file.removeprefix(os.path.join(os.getcwd(), "")) + f":{line.line}"
        where += f":{line.column}" if line.column else ""
    cause = f"in '{function}': {refusal.cause}" if function else refusal.cause
    return f"{where}: error: {cause}\nin clang's IR:\n{refusal.place.excerpt()}"


class _Driver:
    def __init__(self, program: str, invocation: Invocation, cxx: bool) -> None:
        self._program = program
        self._invocation = invocation
        self._cxx = cxx
        self._standard_input: bytes | None = None
        try:
            self._target = choose_target(invocation.triple)
        except InputError as error:
            raise UsageError(error.cause) from None

    def run(self) -> None:
        invocation, sources = self._invocation, self._invocation.sources
        has_inputs = bool(sources) or (invocation.stage is Stage.LINK and invocation.has_linker_input)
        if invocation.queries or (not has_inputs and "-v" in invocation.front_end):
            self._answer((invocation.queries or ["-v"])[0])
            return
        if not has_inputs:
            raise UsageError("no input files" if invocation.stage is Stage.LINK else "nothing to compile")
        self._check_output()
        if invocation.stage is Stage.FRONT_END or (sources and all(s.kind is Kind.HEADER for s in sources)):
            output = [] if invocation.output is None else ["-o", invocation.output]
            system.run_tool([*self._clang(*sources), *output], self._given(*sources))
            return
        if invocation.stage is Stage.LINK:
            self._link(invocation.output or "a.out")
            return
        for source in sources:
            output_name = invocation.output or system.stem(source.path) + _SUFFIXES[invocation.emit]
            if invocation.output is None:
                self._check_sources(output_name, [source])
            system.write_output(output_name, self._compile(source, output_name))

    def _answer(self, query: str) -> None:
        """Answer a query such as `--version`.

        Build systems choose their flags by clang's version, and look for libraries where the linker does.
        """
        if query == "--help":
            print(_HELP.format(program=self._program, targets=", ".join(NAMES + OTHER_SYSTEMS)))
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
            raise UsageError("-emit-llvm needs -S, since Lowtide writes no bitcode")
        for path in invocation.other_outputs:
            self._check_sources(path, invocation.sources)
        if invocation.output is not None:
            if invocation.stage in (Stage.ASSEMBLY, Stage.OBJECT) and len(invocation.sources) > 1:
                raise UsageError("-o names one output, but -c and -S make one for each input")
            check_output(invocation.output, invocation.linker_files)
            self._check_sources(invocation.output, invocation.sources)

    def _check_sources(self, output: str, sources: list[Source]) -> None:
        """Refuse an output that is one of these sources, or a header that one includes."""
        check_output(output, [*(source.path for source in sources), *self._invocation.response_files])
        if not os.path.isfile(output):
            return
        for source in sources:
            with producing(output):
                given = self._given(source)
            if source.kind is not Kind.IR and not _is_object_or_rules(output):
                check_output(output, self._headers(source, given))

    def _headers(self, source: Source, given: bytes | None) -> list[str]:
        """The files that clang reads for a source. It lists them as a rule of a makefile."""
        rules = system.ask_tool([*self._clang(source), "-M", "-MF", "-", "-w"], given or b"")
        return [re.sub(r"\\([ #])|\$(\$)", r"\1\2", word) for word in re.findall(r"(?:\\ |\S)+", rules)]

    def _given(self, *sources: Source) -> bytes | None:
        """Standard input, if it is one of the sources. It is kept, since clang may be run on it twice."""
        if all(source.path != "-" for source in sources):
            return None
        if self._standard_input is None:
            self._standard_input = system.read_standard_input()
        return self._standard_input

    def _bare_clang(self) -> list[str]:
        triple = self._invocation.triple if self._invocation.triple.count("-") > 1 else tool_prefix(self._target)
        return [_find_clang(), *(["--driver-mode=g++"] if self._cxx else []), f"--target={triple}"]

    def _clang(self, *sources: Source) -> list[str]:
        inputs = [word for source in sources for word in ("-x", source.language, source.path)]
        return [*self._bare_clang(), *self._invocation.front_end, *inputs]

    @cached_property
    def _back_end(self) -> BackEndFlags:
        flags = self._invocation.front_end
        if self._invocation.emit == "asm" and _last_of(("-masm=att", "-masm=intel"), flags) == "-masm=intel":
            raise InputError("-masm=intel is not supported with -S, which writes AT&T syntax")
        return BackEndFlags(self._bare_clang, flags)

    def _dependency_flags(self, product: str) -> list[str]:
        """The flags that name the dependency file and its target, which clang would name after its own output."""
        flags = self._invocation.front_end
        if "-MD" not in flags and "-MMD" not in flags:
            return []
        has_file, has_target = (any(flag.startswith(kinds) for flag in flags) for kinds in ("-MF", ("-MT", "-MQ")))
        added = [] if has_file else ["-MF", os.path.splitext(product)[0] + ".d"]
        return added if has_target else [*added, "-MQ", product]

    def _compile(self, source: Source, product: str) -> bytes:
        """Compile or assemble one source. `product` is what a makefile knows the result as."""
        given = self._given(source)
        if source.kind is Kind.IR:
            text = read_input(source.path) if given is None else as_input("<stdin>", given)
            return self._translate(text, self._back_end)
        command = [*self._clang(source), *self._dependency_flags(product)]
        if source.kind is not Kind.SOURCE:
            return self._assemble([*command, "-Qunused-arguments"], given)
        back_end = self._back_end
        command += [*self._module_output(product), *_ONLY_PARSE]
        text = Input(source.path, system.tool_output(command, given))
        try:
            return self._translate(text, back_end)
        except InputError as error:
            refusal = error
        if refusal.place is not None and "!DISubprogram(" not in text.text:  # it is met again, with line tables
            lined = Input(source.path, system.tool_output([*command, "-w", "-gline-tables-only"], given))
            try:
                self._translate(lined, back_end, warns=False)
            except InputError as error:
                text, refusal = lined, error
        raise Error(_in_source_terms(refusal, text))

    def _module_output(self, product: str) -> list[str]:
        """The flag that names a C++ module's precompiled interface, which clang would name after its own output."""
        is_unnamed = "-fmodule-output" in self._invocation.front_end
        return [f"-fmodule-output={os.path.splitext(product)[0]}.pcm"] if is_unnamed else []

    def _assemble(self, command: list[str], given: bytes | None) -> bytes:
        if self._invocation.stage is Stage.ASSEMBLY:
            return system.tool_output([*command, "-S", "-o", "-"], given)
        with scratch_folder() as folder:
            system.run_tool([*command, "-c", "-o", output := Path(folder, "assembled.o")], given)
            return output.read_bytes()

    def _translate(self, source: Input, back_end: BackEndFlags, warns: bool = True) -> bytes:
        def prepare(module: Module) -> None:
            module.name = os.path.basename(module.name)  # an object does not say which folder it was built in
            back_end.apply(module)

        invocation = self._invocation
        cpu = invocation.architecture if invocation.architecture in self._target.cpus else BASELINE
        options = Options(invocation.level, self._target, invocation.emit, cpu=cpu, jobs=system.default_jobs())
        with ProgressLine() as line:
            monitor = Monitor(progress=line.show, warn=lambda cause: self._warn(source.name, cause, warns))
            monitor.warn_of_assembly = lambda cause, _: back_end.warn_of_assembly(source.name, cause, warns)
            return compile_inputs([source], options, monitor, on_linked=prepare)[0]

    def _warn(self, path: str, cause: str, is_shown: bool) -> None:
        """Report a call that `__attribute__((warning))` objects to, as the last of the flags about it says."""
        flags = self._invocation.front_end
        choices = ("-Wattribute-warning", "-Wno-attribute-warning")
        if "-w" in flags or _last_of(choices, flags) == choices[1]:
            return
        own = _last_of(("-Werror=attribute-warning", "-Wno-error=attribute-warning"), flags)
        if (own or _last_of(("-Werror", "-Wno-error"), flags)).startswith("-Werror"):
            raise InputError(cause)
        if is_shown:
            print(f"{path}: warning: {cause}", file=sys.stderr)

    def _link(self, output: str) -> None:
        linker = system.find_linker(self._target, self._cxx)
        arguments: list[str | Object] = []
        for item in self._invocation.link_line:
            if isinstance(item, str):
                arguments.append(item)
            elif item.kind is not Kind.HEADER:
                stem = system.stem(item.path)
                arguments.append(Object(stem, self._compile(item, self._invocation.output or stem + ".o")))
        link(linker, [*arguments, *self._openmp_library()], output)

    def _openmp_library(self) -> list[str]:
        """The linker's arguments for LLVM's OpenMP library, which clang's IR calls. The linker's own is GCC's."""
        if not _last_of((*_OPENMP, "-fno-openmp"), self._invocation.front_end).startswith("-fopenmp"):
            return []
        resources = system.ask_tool([*self._bare_clang(), "-print-resource-dir"]).strip()
        folder = os.path.realpath(os.path.join(resources, os.pardir, os.pardir))
        is_beside_clang = is_this_machine(self._target) and os.path.exists(os.path.join(folder, "libomp.so"))
        return [*([f"-L{folder}", f"-Wl,-rpath,{folder}"] if is_beside_clang else []), "-lomp", "-pthread"]
