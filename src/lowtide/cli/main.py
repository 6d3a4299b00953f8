"""The `lowtide` command. Each of its verbs imports only what it needs."""

import os
import re
import sys
from argparse import Namespace
from collections.abc import Callable, Sequence
from typing import Final

from lowtide.cli import system
from lowtide.cli.flags import SUFFIXES, parse
from lowtide.cli.reading import read_input
from lowtide.cli.reporting import reporting, wants_reports
from lowtide.codegen.target import BASELINE, NATIVE, Target
from lowtide.driver.compilation import Options, compile_inputs
from lowtide.ir.module import Module
from lowtide.support.errors import InputError, UsageError
from lowtide.support.files import check_output, producing
from lowtide.support.host import require_linux
from lowtide.support.inputs import Input

_SHARED_LIBRARY: Final = r"\.so(?:\.\d+)*$|\.dll$|\.dylib$"
_FOR_THE_LINKER: Final = rf"\.[oa]$|{_SHARED_LIBRARY}"
# Taken for LLVM IR, these would get only a puzzling complaint about their first word.
_OTHER_COMMANDS: Final = {
    r"\.c$": "lowtide-cc",
    r"\.(?:cc|cpp|cxx)$": "lowtide-c++",
    r"\.hs$": "lowtide-ghc",
    _FOR_THE_LINKER: "lowtide build",
}


def main(arguments: Sequence[str] | None = None) -> int:
    flags = parse(sys.argv[1:] if arguments is None else arguments)
    verbs = {"run": _run, "compile": _compile, "build": _build, "explore": _explore, "bisect": _bisect}
    return system.exit_status("lowtide", lambda: verbs[flags.command](flags))


def _run(flags: Namespace) -> None:
    from lowtide.cli import run
    from lowtide.cli.runtime import Start
    from lowtide.jit.host import check_target, host
    from lowtide.jit.loader.process import SymbolError

    if flags.target is not None:
        check_target(flags.target.triple)
    sources, libraries = _sources_and_others(flags.inputs, _SHARED_LIBRARY)
    start, options = Start(sources, flags), _options(flags)._replace(target=host(), cpu=flags.cpu or NATIVE)
    inputs = _read(sources)
    data, target = _translate(inputs, flags, options, lambda module: run.prepare_program(module, start))
    try:
        image = run.load(data, target, libraries + flags.libraries, flags.folders, start)
    except SymbolError as error:
        from lowtide.jit.undefined import located

        raise located(error, inputs) from None
    if flags.perf_map:
        image.write_perf_map()
    run.hand_over(image, [sources[0], *flags.arguments], start)


def _compile(flags: Namespace) -> None:
    output = _output(flags, SUFFIXES[flags.emit])
    if output == "-" and flags.emit == "obj" and os.isatty(system.STANDARD_OUTPUT):
        raise UsageError("an object file is not for a terminal: name a file with -o, or use --emit asm")
    with producing(output):
        data, _ = _translate(_read(flags.inputs), flags, _options(flags)._replace(emit=flags.emit))
    system.write_output(output, data)


def _build(flags: Namespace) -> None:
    from lowtide.cli.linking import Object, link
    from lowtide.cli.runtime import Start

    if flags.output == "-":
        raise UsageError("a program cannot go to standard output: name a file with -o")
    check_output(flags.output, flags.inputs)
    sources, others = _sources_and_others(flags.inputs, _FOR_THE_LINKER)
    start = Start(sources, flags, sees_all_code=not others and not flags.libraries)
    options = _options(flags)._replace(is_static=not flags.shared)
    with producing(flags.output):
        data, target = _translate(_read(sources), flags, options, start.find)
    if start.needs_runtime and not (start.is_found or others or flags.libraries or flags.shared):
        raise InputError("there is no 'main' to start the program")
    objects = [Object(system.stem(sources[0]), data), *(Object(*item) for item in start.objects(target).items())]
    words = [*others, *(f"-L{folder}" for folder in flags.folders), *(f"-l{name}" for name in flags.libraries)]
    words += target.abi.maths_library  # operations such as `frem` call the maths library
    if flags.shared:
        words.append("-shared")
        if start.needs_runtime:
            words += target.abi.binds_locally  # Cmm takes its labels to be its own
    link(system.find_linker(target), [*objects, *words], flags.output)


def _explore(flags: Namespace) -> None:
    from lowtide.cli.explorer.command import page_of, record

    output = _output(flags, ".html")
    with producing(output), reporting(flags) as monitor:
        histories, target = record(_read(flags.inputs), _options(flags), monitor, flags.functions)
    system.write_output(output, page_of(histories, target, flags.inputs, flags.level))


def _bisect(flags: Namespace) -> None:
    require_linux("`lowtide bisect`")
    from lowtide.cli.bisect import bisect

    options = _options(flags)._replace(emit=flags.emit)
    report = bisect(_read(flags.inputs), options, flags.check, flags.timeout, flags.verify)
    system.write_output("-", report.encode(errors="surrogateescape"))


def _options(flags: Namespace) -> Options:
    return Options(
        level=flags.level,
        target=flags.target,
        fuel=flags.fuel,
        disabled_passes=frozenset(flags.disable_pass),
        cpu=flags.cpu or BASELINE,
        include_folders=flags.include_folders,
        definitions=flags.definitions,
    )


def _read(paths: list[str]) -> list[Input]:
    for path in paths:
        for pattern, command in _OTHER_COMMANDS.items():
            if re.search(pattern, path):
                raise InputError(f"{path} is not LLVM IR, Cmm or STG: give it to `{command}`")
    return [read_input(path) for path in paths]


def _output(flags: Namespace, suffix: str) -> str:
    first = flags.inputs[0]
    output = flags.output or ("-" if first == "-" else system.stem(first) + suffix)
    if output != "-":
        check_output(output, flags.inputs)
    return output


def _sources_and_others(paths: list[str], pattern_of_others: str) -> tuple[list[str], list[str]]:
    sources = [path for path in paths if not re.search(pattern_of_others, path)]
    if not sources:
        raise UsageError("there is nothing to compile among the inputs")
    return sources, [os.path.abspath(path) for path in paths if re.search(pattern_of_others, path)]


def _translate(
    inputs: list[Input], flags: Namespace, options: Options, on_linked: Callable[[Module], None] | None = None
) -> tuple[bytes, Target]:
    if not wants_reports(flags):  # which workers could not make
        options = options._replace(jobs=system.default_jobs() if flags.jobs is None else flags.jobs)
    with reporting(flags) as monitor:
        return compile_inputs(inputs, options, monitor, on_linked=on_linked)
