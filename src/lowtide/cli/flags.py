"""The grammar of the `lowtide` command."""

import os
import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Sequence
from typing import Final, NamedTuple

from lowtide.codegen.target import BASELINE, NATIVE, Target
from lowtide.opt.pipeline import OPTIONAL_PASSES, PASSES
from lowtide.support.errors import InputError
from lowtide.support.version import PRODUCER, build_name
from lowtide.targets import NAMES, OTHER_SYSTEMS, choose_target

PRINTABLE: Final = ["read", *dict.fromkeys(pass_.name for pass_ in PASSES)]
SUFFIXES: Final = {"obj": ".o", "asm": ".s", "llvm": ".opt.ll", "cmm": ".opt.cmm", "stg": ".opt.stg"}
_UNITS: Final = {"": 0, "K": 10, "M": 20, "G": 30}


def parse(words: Sequence[str]) -> Namespace:
    """Parse the command line.

    A flag must be written in full, so that a new one can never change what a command line means.
    """
    name = words[0] if words and words[0] in _COMMANDS else _overview().parse_args(words).command
    command, own, passed_on = _COMMANDS[name], list(words[1:]), []
    if "--" in own:
        own, passed_on = own[: own.index("--")], own[own.index("--") + 1 :]
    if name != "run":
        own += [os.path.join(".", path) if path != "-" and path.startswith("-") else path for path in passed_on]
    usage = f"%(prog)s IN... {command.usage}"
    parser = ArgumentParser(f"lowtide {name}", usage, command.purpose, allow_abbrev=False)
    for add_flags in command.flags:
        add_flags(parser)
    own = ["--shared" if word == "-shared" else word for word in own]  # as a flag of its own, `-s` would stand for it
    return parser.parse_intermixed_args(own, Namespace(command=name, arguments=passed_on))


def _overview() -> ArgumentParser:
    parser = ArgumentParser("lowtide", description="An optimising native-code back end.", allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"{PRODUCER} ({build_name()})")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, command in _COMMANDS.items():
        commands.add_parser(name, help=command.purpose)
    return parser


# Values.


def _target(text: str) -> Target:
    try:
        return choose_target(text)
    except InputError as error:
        raise ArgumentTypeError(error.cause) from None


def _count(text: str) -> int:
    if not text.isdecimal():
        raise ArgumentTypeError(f"'{text}' is not a count")
    return int(text)


def _seconds(text: str) -> float:
    if not text.replace(".", "", 1).isdecimal() or not 0 < float(text) < 1e6:
        raise ArgumentTypeError(f"'{text}' is not a number of seconds")
    return float(text)


def _size(text: str) -> int:
    match = re.fullmatch("([0-9]{1,15})([KMG]?)", text.upper())
    size = int(match[1]) << _UNITS[match[2]] if match else 0
    if not 1 << 10 <= size <= 1 << 46:
        raise ArgumentTypeError(f"'{text}' is not a size from 1K to 65536G")
    return size


# Flags that commands share.


def _repeatable(parser: ArgumentParser, flag: str, dest: str, metavar: str, help_: str) -> None:
    parser.add_argument(flag, dest=dest, action="append", default=[], metavar=metavar, help=help_)


def _passes(parser: ArgumentParser, flag: str, names: list[str], help_: str) -> None:
    parser.add_argument(flag, action="append", default=[], choices=names, metavar="PASS", help=f"{help_}: %(choices)s")


def _compiling(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", nargs="+", metavar="IN", help="LLVM IR text (- for standard input), or a .cmm or .stg file")
    add("-O", dest="level", type=int, choices=[0, 1, 2], default=2, help="how hard to optimise (default: 2)")
    targets = ", ".join(NAMES + OTHER_SYSTEMS)
    add("--target", type=_target, metavar="T", help=f"{targets} (default: the module's, else this machine)")
    add("--cpu", metavar="NAME", help=f"the processor to make code for (default: {BASELINE}, or for run {NATIVE})")
    _repeatable(parser, "-I", "include_folders", "FOLDER", "look here for Cmm's #include")
    _repeatable(parser, "-D", "definitions", "NAME[=VALUE]", "define a macro for Cmm")
    add("--verify", action="store_true", help="check the graph after each pass, and the register allocation")
    add("--fuel", type=_count, metavar="N", help="make only the first N optional rewrites")
    _passes(parser, "--disable-pass", OPTIONAL_PASSES, "leave a pass out")


def _reporting(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--remarks", action="store_true", help="say why each call was or was not inlined, and each loop vectorised")
    add("--time-passes", action="store_true", help="report the time that each stage takes")
    _passes(parser, "--print-after", [*PRINTABLE, "all"], "show each function after a pass")


def _jobs(parser: ArgumentParser) -> None:
    parser.add_argument("-j", dest="jobs", type=_count, metavar="N", help="use N processes (default: as many as help)")


def _linking(parser: ArgumentParser) -> None:
    _repeatable(parser, "-l", "libraries", "LIBRARY", "link with a library")
    _repeatable(parser, "-L", "folders", "FOLDER", "look for libraries here")
    add = parser.add_argument_group("the runtime, for STG and Cmm programs").add_argument
    add("--gc-stress", action="store_true", help="collect at every allocation, and check the heap each time")
    add("--gc-stats", action="store_true", help="report allocation, collections and pauses at the end")
    add("--max-heap", type=_size, default=0, metavar="SIZE", help="of live data, such as 64M (default: 1/3 of memory)")
    add("--max-stack", type=_size, default=0, metavar="SIZE", help="of the stack (default: 512M)")


# Each command's own.


def _run(parser: ArgumentParser) -> None:
    parser.add_argument("--perf-map", action="store_true", help="name the functions for perf, in /tmp/perf-PID.map")
    parser.epilog = "Whatever follows -- is the program's arguments. The exit status is the program's."


def _compile(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("-o", dest="output", metavar="OUT", help="- for standard output (default: named after the input)")
    add("--emit", choices=list(SUFFIXES), default="obj", help="what to write (default: obj)")


def _build(parser: ArgumentParser) -> None:
    parser.add_argument("-o", dest="output", metavar="EXE", required=True, help="the program or library to write")
    parser.add_argument("--shared", action="store_true", help="make a shared library; also spelt -shared")


def _explore(parser: ArgumentParser) -> None:
    parser.add_argument("-o", dest="output", metavar="PAGE", help="where to write (default: named after the input)")
    _repeatable(parser, "--function", "functions", "F", "show only this function, or those like a pattern: 'lua*'")


def _bisect(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--check", required=True, metavar="COMMAND", help="a shell command, with {} for the compiled file")
    add("--emit", choices=["obj", "asm", "llvm"], default="obj", help="what that file is (default: obj)")
    add("--timeout", type=_seconds, default=60.0, metavar="SECONDS", help="fail a slower check (default: 60)")


class _Command(NamedTuple):
    usage: str
    purpose: str
    flags: list[Callable[[ArgumentParser], None]]


_COMMANDS: Final = {
    "run": _Command(
        "[FLAGS] [-- ARGUMENT...]",
        "compile in memory and run main, with no other tool",
        [_run, _linking, _compiling, _jobs, _reporting],
    ),
    "compile": _Command(
        "[-o OUT] [FLAGS]", "compile to an object file, or to text", [_compile, _compiling, _jobs, _reporting]
    ),
    "build": _Command(
        "-o EXE [FLAGS]", "compile, and link with the system's cc", [_build, _linking, _compiling, _jobs, _reporting]
    ),
    "explore": _Command(
        "[-o PAGE] [FLAGS]", "show what each pass does, as a page for a browser", [_explore, _compiling, _reporting]
    ),
    "bisect": _Command(
        "--check COMMAND [FLAGS]", "find the first rewrite that makes a check fail", [_bisect, _compiling]
    ),
}
