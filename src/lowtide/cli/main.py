"""The `lowtide` command."""

import argparse
import os
import re
import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import Final, TypeVar

from lowtide.cli import runtime, system
from lowtide.cli.progress import ProgressLine
from lowtide.codegen.target import BASELINE, NATIVE, Target
from lowtide.driver import Options, compile_inputs
from lowtide.errors import InputError
from lowtide.inputs import Input
from lowtide.ir.module import Function, Module
from lowtide.ir.monitor import Monitor
from lowtide.opt.pipeline import OPTIONAL_PASSES, PASSES
from lowtide.targets import NAMES, choose_target
from lowtide.version import PRODUCER, build_name

_SUFFIXES: Final = {"obj": ".o", "asm": ".s", "llvm": ".opt.ll", "cmm": ".opt.cmm", "stg": ".opt.stg"}
_SHARED: Final = re.compile(r"\.so(?:\.\d+)*$")
_FOR_THE_LINKER: Final = re.compile(rf"\.[oa]$|{_SHARED.pattern}")
_PRINTABLE: Final = ["read", *dict.fromkeys(pass_.name for pass_ in PASSES), "all"]

T = TypeVar("T")


def main(arguments: Sequence[str] | None = None) -> int:
    own, passed_on = list(sys.argv[1:] if arguments is None else arguments), []
    if own[:1] == ["run"] and "--" in own:
        own, passed_on = own[: own.index("--")], own[own.index("--") + 1 :]
    options = _parser().parse_args(own, argparse.Namespace(arguments=passed_on))
    return system.exit_status("lowtide", lambda: options.run(options))


def _target(text: str) -> Target:
    try:
        return choose_target(text)
    except InputError as error:
        raise argparse.ArgumentTypeError(error.cause) from None


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"'{text}' is not a count")
    return int(text)


def _seconds(text: str) -> float:
    if not text.replace(".", "", 1).isdecimal() or not 0 < float(text) < 1e6:
        raise argparse.ArgumentTypeError(f"'{text}' is not a number of seconds")
    return float(text)


def _parser() -> argparse.ArgumentParser:
    shared = argparse.ArgumentParser(add_help=False)
    add = shared.add_argument
    add(
        "inputs",
        nargs="+",
        metavar="IN",
        help="LLVM IR text (- for standard input), or a .cmm or .stg file; several are linked into one module",
    )
    add("-O", dest="level", type=int, choices=[0, 1, 2], default=2, help="how hard to optimise (default: 2)")
    add(
        "--target",
        type=_target,
        metavar="T",
        help=f"{', '.join(NAMES)} (default: the module's triple, else this machine)",
    )
    add("--cpu", help=f"the processor to make code for (default: {BASELINE}, or for run {NATIVE})")
    add("-j", dest="jobs", type=_count, metavar="N", help="use N processes (default: as many as will help)")
    add(
        "-I", dest="include_folders", action="append", default=[], metavar="FOLDER", help="look here for Cmm's #include"
    )
    add("-D", dest="definitions", action="append", default=[], metavar="NAME[=VALUE]", help="define a macro for Cmm")
    add("--fuel", type=_count, metavar="N", help="make only the first N optional rewrites")
    add(
        "--disable-pass",
        action="append",
        default=[],
        choices=OPTIONAL_PASSES,
        metavar="PASS",
        help="leave a pass out: %(choices)s",
    )
    add("--remarks", action="store_true", help="say why each call was or was not inlined, and the like")
    add("--verify", action="store_true", help="check the graph after each pass, and the register allocation")
    add("--time-passes", action="store_true", help="report the time that each stage takes")
    add(
        "--print-after",
        action="append",
        default=[],
        choices=_PRINTABLE,
        metavar="PASS",
        help="show each function after a pass: %(choices)s",
    )

    linking = argparse.ArgumentParser(add_help=False)
    add = linking.add_argument
    add("-l", dest="libraries", action="append", default=[], metavar="LIBRARY", help="link with a library")
    add("-L", dest="folders", action="append", default=[], metavar="FOLDER", help="look for libraries here")
    runtime.add_flags(linking)

    parser = argparse.ArgumentParser(prog="lowtide", description="An optimising native-code back end.")
    parser.add_argument("--version", action="version", version=f"{PRODUCER} ({build_name()})")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    run = commands.add_parser(
        "run",
        parents=[shared, linking],
        help="compile in memory and run main, with no other tool",
        epilog="Whatever follows -- is the program's arguments. The exit status is the program's.",
    )
    run.add_argument("--perf-map", action="store_true", help="name the functions for perf, in /tmp/perf-PID.map")
    run.set_defaults(run=_run, emit="obj")

    compile_ = commands.add_parser("compile", parents=[shared], help="compile to an object file, or to text")
    compile_.add_argument(
        "-o", dest="output", metavar="OUT", help="- for standard output (default: named after the input)"
    )
    compile_.add_argument("--emit", choices=list(_SUFFIXES), default="obj", help="what to write (default: obj)")
    compile_.set_defaults(run=_compile)

    build = commands.add_parser("build", parents=[shared, linking], help="compile, and link with the system's cc")
    build.add_argument("-o", dest="output", metavar="EXE", required=True)
    build.add_argument("-shared", action="store_true", help="make a shared library")
    build.set_defaults(run=_build, emit="obj")

    explore = commands.add_parser("explore", parents=[shared], help="show what each pass does, as a page for a browser")
    explore.add_argument("-o", dest="output", metavar="PAGE", help="(default: named after the input)")
    explore.add_argument(
        "--function",
        dest="functions",
        action="append",
        default=[],
        metavar="F",
        help="show only this function, or those that match a pattern such as 'lua*'",
    )
    explore.set_defaults(run=_explore, emit="asm")

    bisect = commands.add_parser("bisect", parents=[shared], help="find the first rewrite that makes a check fail")
    add = bisect.add_argument
    add("--check", required=True, metavar="COMMAND", help="a shell command, with {} for the compiled file")
    add("--emit", choices=["obj", "asm", "llvm"], default="obj", help="what that file is (default: obj)")
    add(
        "--timeout", type=_seconds, default=60.0, metavar="SECONDS", help="fail a check that takes longer (default: 60)"
    )
    bisect.set_defaults(run=_bisect)
    return parser


def _translate(
    paths: list[str], options: argparse.Namespace, output: str, on_linked: Callable[[Module], None] | None = None
) -> tuple[bytes, Target]:
    return _watched(paths, options, output, partial(compile_inputs, on_linked=on_linked))


def _watched(
    paths: list[str], options: argparse.Namespace, output: str, work: Callable[[list[Input], Options, Monitor], T]
) -> T:
    """Run a compile as the shared flags say."""
    system.refuse_to_overwrite(output, options.inputs)

    def after(stage: str, function: Function) -> None:
        if options.verify:
            from lowtide.analysis.verifier import verify

            verify(function.body)
        if stage in options.print_after or ("all" in options.print_after and stage in _PRINTABLE):
            from lowtide.llvm.printer import print_function

            print(f"; {function} after {stage}\n{print_function(function)}", file=sys.stderr)

    is_watched = bool(options.print_after or options.remarks or options.time_passes)  # which workers could not report
    jobs = 1 if is_watched else system.default_jobs() if options.jobs is None else options.jobs
    inputs = [system.read_input(path) for path in paths]
    with ProgressLine(wanted=not is_watched) as line:
        remark = (lambda remark: print(remark, file=sys.stderr)) if options.remarks else None
        monitor = Monitor(options.verify, after, remark, line.show)
        result = work(inputs, _settings(options, jobs), monitor)
    if options.time_passes:
        total = sum(monitor.seconds.values())
        for name, seconds in [*monitor.seconds.items(), ("total", total)]:
            print(f"{name:<16}{seconds:8.3f} s {seconds / total:7.1%}", file=sys.stderr)
    return result


def _settings(options: argparse.Namespace, jobs: int) -> Options:
    return Options(
        options.level,
        options.target,
        options.emit,
        options.fuel,
        frozenset(options.disable_pass),
        options.cpu or BASELINE,
        jobs,
        include_folders=options.include_folders,
        definitions=options.definitions,
        is_static=options.run is _build and not options.shared,
    )


def _compile(options: argparse.Namespace) -> None:
    first = options.inputs[0]
    output = options.output or ("-" if first == "-" else system.stem(first) + _SUFFIXES[options.emit])
    if output == "-" and options.emit == "obj" and sys.stdout.isatty():
        raise system.UsageError("error: an object file is not for a terminal: name a file with -o, or use --emit asm")
    system.write_output(output, _translate(options.inputs, options, output)[0])


def _explore(options: argparse.Namespace) -> None:
    from lowtide.cli.explorer.command import page_of, record

    first = options.inputs[0]
    output = options.output or ("-" if first == "-" else system.stem(first) + ".html")
    histories, target = _watched(options.inputs, options, output, partial(record, patterns=options.functions))
    system.write_output(output, page_of(histories, target, options.inputs, options.level))


def _bisect(options: argparse.Namespace) -> None:
    from lowtide.cli.bisect import bisect

    if options.print_after or options.remarks or options.time_passes:
        raise system.UsageError("error: bisect takes none of --print-after, --remarks and --time-passes")
    inputs = [system.read_input(path) for path in options.inputs]
    bisect(inputs, _settings(options, 1), options.check, options.timeout, options.verify)


def _run(options: argparse.Namespace) -> None:
    from lowtide.cli import run

    options.cpu = options.cpu or NATIVE
    libraries = [os.path.abspath(path) for path in options.inputs if _SHARED.search(path)] + options.libraries
    sources = [path for path in options.inputs if not _SHARED.search(path)]
    if not sources:
        raise system.UsageError("error: there is nothing to compile among the inputs")
    start = runtime.Start(sources, options)
    data, target = _translate(sources, options, "-", lambda module: run.prepare_program(module, start))
    image = run.load(data, target, libraries, options.folders, start)
    if options.perf_map:
        image.write_perf_map()
    run.hand_over(image, [sources[0], *options.arguments], start)


def _build(options: argparse.Namespace) -> None:
    import tempfile
    from pathlib import Path

    sources = [path for path in options.inputs if not _FOR_THE_LINKER.search(path)]
    others = [Path(path).absolute() for path in options.inputs if _FOR_THE_LINKER.search(path)]
    if not sources:
        raise system.UsageError("error: there is nothing to compile among the inputs")
    start = runtime.Start(sources, options)
    data, target = _translate(sources, options, options.output, start.find)
    if start.needs_runtime and not (start.is_found or others or options.libraries or options.shared):
        raise InputError("there is no 'main' to start the program")
    objects = {system.stem(sources[0]) + ".o": data, **start.objects(target)}
    flags = [*(f"-L{folder}" for folder in options.folders), *(f"-l{library}" for library in options.libraries)]
    flags += ["-shared"] * options.shared + [
        "-Wl,--as-needed",
        "-lm",
    ]  # operations such as `frem` call the maths library
    if options.shared and start.needs_runtime:
        flags.append("-Wl,-Bsymbolic")  # Cmm takes the labels that it defines to be its own
    with tempfile.TemporaryDirectory() as folder, system.replacing(options.output) as output:
        compiled = [Path(folder, name) for name in objects]
        for path in compiled:
            path.write_bytes(objects[path.name])
        system.run_tool([system.find_linker(target), *compiled, *others, "-o", output, *flags])
