"""Sort a C compiler's arguments into those for the front end, for Lowtide and for the linker.

Whatever is not recognised goes to the front end, which has the last word on whether it is valid.
"""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum, IntEnum
from typing import Final, Literal

from lowtide.frontends.llvm import without_effect
from lowtide.support.errors import InputError, UsageError
from lowtide.support.inputs import read_file

DEEPEST_RESPONSE_FILE: Final = 20


class Stage(IntEnum):
    """The stage at which the driver stops. Of several that are asked for, the earliest wins."""

    FRONT_END = 0
    ASSEMBLY = 1
    OBJECT = 2
    LINK = 3


class Kind(Enum):
    SOURCE = "parsed by the front end and compiled by Lowtide"
    IR = "compiled by Lowtide"
    ASSEMBLY = "assembled"
    HEADER = "precompiled"


@dataclass(frozen=True)
class Source:
    path: str
    kind: Kind
    language: str  # as `-x` names it, or "none" if the suffix tells


@dataclass
class Invocation:
    stage: Stage = Stage.LINK
    level: int = 0
    output: str | None = None
    triple: str = ""
    architecture: str = ""  # as `-march` names it
    emit_llvm: bool = False
    front_end: list[str] = field(default_factory=list)
    link_line: list[str | Source] = field(default_factory=list)  # in order, which matters to the linker
    response_files: list[str] = field(default_factory=list)
    other_outputs: list[str] = field(default_factory=list)  # that clang writes, such as a dependency file
    has_linker_input: bool = False
    queries: list[str] = field(default_factory=list)  # questions that are answered in place of a compile

    @property
    def sources(self) -> list[Source]:
        return [item for item in self.link_line if isinstance(item, Source)]

    @property
    def linker_files(self) -> list[str]:
        """The words that may name a file for the linker to read, such as a script within `-Wl,`."""
        words = [item for item in self.link_line if isinstance(item, str)]
        options = [part for word in words if word.startswith("-") for part in word.split(",")]
        return words + [re.sub(r"^(?:--?[\w-]+=|-T|@)", "", option) for option in options]

    @property
    def emit(self) -> Literal["obj", "asm", "llvm"]:
        return "obj" if self.stage is not Stage.ASSEMBLY else "llvm" if self.emit_llvm else "asm"


_STAGES: Final = {"-c": Stage.OBJECT, "-S": Stage.ASSEMBLY} | dict.fromkeys(
    ["-E", "-M", "-MM", "-fsyntax-only", "--precompile"], Stage.FRONT_END
)
_KINDS_BY_SUFFIX: Final = {
    **dict.fromkeys(".c .i .cc .cp .cpp .cxx .c++ .C .CPP .ii .m .mi .mm .M .mii".split(), Kind.SOURCE),
    **dict.fromkeys(".cppm .ccm .cxxm .c++m .iim .pcm".split(), Kind.SOURCE),  # C++ modules
    **dict.fromkeys(".h .hh .hpp .hxx .H".split(), Kind.HEADER),
    **dict.fromkeys([".s", ".S", ".sx"], Kind.ASSEMBLY),
    **dict.fromkeys([".ll", ".bc"], Kind.IR),
}
_TAKES_A_VALUE: Final = frozenset(
    """-o --output -x -target --target -I -D -U -B -L -l -u -z -T -e -include -include-pch -imacros -isystem
    -iquote -idirafter -isysroot -iprefix -iwithprefix -iwithprefixbefore -MF -MT -MQ -MJ -Xclang -Xpreprocessor
    -Xassembler -Xlinker -mllvm --param --sysroot -resource-dir --serialize-diagnostics -rpath --std
    --include --include-directory --define-macro --undefine-macro -isystem-after -cxx-isystem -ivfsoverlay""".split()
)
_FOR_THE_LINKER: Final = re.compile(
    r"-(?:[lLT].*|Wl,.*|Xlinker|[ers]|u(?!ndef$).*|z.*|-?shared.*|-?static.*|rdynamic|pie|no-pie|nostdlib|nostartfiles"
    r"|nodefaultlibs|nolibc|fuse-ld=.*|-(?:no-)?(?:undefined|whole-archive|as-needed))",
    re.DOTALL,
)
_FOR_BOTH: Final = re.compile(r"-(?:pthread|v|B.*|-sysroot(?:=.*)?)", re.DOTALL)
_QUERY: Final = re.compile(r"--version|--help|-dump(?:machine|version|fullversion)|--?print-.*")
_DEBUGGING: Final = re.compile(r"-g(?:[1-3]?|gdb[1-3]?|lldb|full|dwarf(?:-\d)?)")
# These are refused even in a command that only links or preprocesses. `cc_back_end` refuses more in a compile.
_REFUSED: Final = re.compile(
    r"-fsanitize(?:-coverage)?=.*|--?coverage|-ftest-coverage|-fprofile-(?:arcs|(?:instr-|cs-)?generate.*)|-pg?"
    r"|-finstrument-.*|-fopenmp=(?!libomp$).*|-fxray-instrument|-fpass-plugin=.*|-m(?:16|32|x32)"
    r"|--?save-temps.*|-stdlib=libc\+\+|-###"
)


def parse(arguments: Sequence[str]) -> Invocation:
    invocation, language = Invocation(), "none"
    words = iter(_expanded(arguments, 0, invocation.response_files))
    for word in words:
        if word == "-" or not word.startswith("-"):
            kind = _kind_of(word, language)
            invocation.link_line.append(word if kind is None else Source(word, kind, language))
            invocation.has_linker_input |= kind is None
            continue
        option = [word, _value_of(word, words)] if word in _TAKES_A_VALUE else [word]
        if word.startswith("-x"):
            language = "".join(option)[2:]
        else:
            _apply(invocation, option)
    return invocation


def _expanded(arguments: Sequence[str], depth: int, files: list[str]) -> list[str]:
    """Replace each `@file` by the words in that file, and add its name to `files`."""
    words = []
    for word in arguments:
        if not word.startswith("@"):
            words.append(word)
            continue
        if depth == DEEPEST_RESPONSE_FILE:
            raise UsageError(f"{word}: response files are nested more than {depth} deep")
        try:
            inner = shlex.split(read_file(word[1:]).text)
        except ValueError as fault:
            raise UsageError(f"{word}: {str(fault).lower()}") from None
        files.append(word[1:])
        words += _expanded(inner, depth + 1, files)
    return words


def _value_of(option: str, words: Iterator[str]) -> str:
    value = next(words, None)
    if value is None:
        raise UsageError(f"{option} needs a value")
    return value


def _kind_of(path: str, language: str) -> Kind | None:
    """The kind of source that a file is, or None if it is an input of the linker's."""
    if language == "none":
        return Kind.SOURCE if path == "-" else _KINDS_BY_SUFFIX.get(os.path.splitext(path)[1])
    if language.endswith("-header"):
        return Kind.HEADER
    return Kind.ASSEMBLY if language.startswith("assembler") else Kind.IR if language == "ir" else Kind.SOURCE


def _apply(invocation: Invocation, option: list[str]) -> None:
    word = option[0]
    if _REFUSED.fullmatch(word):
        raise InputError(f"{word} is not supported")
    if word in _STAGES:
        invocation.stage = min(invocation.stage, _STAGES[word])
        invocation.front_end += option if _STAGES[word] is Stage.FRONT_END else []
    elif word.startswith("-o"):
        invocation.output = "".join(option)[2:]
    elif word == "--output" or word.startswith("--output="):
        invocation.output = option[-1].removeprefix("--output=")
    elif word in ("-target", "--target") or word.startswith("--target="):
        invocation.triple = option[-1].removeprefix("--target=")
    elif word == "-emit-llvm":
        invocation.emit_llvm = True
    elif word.startswith("-march="):
        invocation.architecture = word.removeprefix("-march=")
        invocation.front_end += option
    elif word.startswith("-O"):
        invocation.level = {"-O0": 0, "-O": 1, "-O1": 1, "-Og": 1}.get(word, 2)
        invocation.front_end += option  # which decides `__OPTIMIZE__`, and how much the IR says about aliasing
    elif word.startswith(("-Wp,-MD,", "-Wp,-MMD,")):
        _, kind, path = word.split(",", 2)
        invocation.front_end += [kind, "-MF", path]
        invocation.other_outputs.append(path)
    elif word.startswith(("-MF", "-MJ")):
        invocation.front_end += option
        invocation.other_outputs.append("".join(option)[3:])
    elif word == "-rpath":
        invocation.link_line += ["-Xlinker", word, "-Xlinker", option[1]]
    elif _QUERY.fullmatch(word):
        invocation.queries += option
    elif _DEBUGGING.fullmatch(word):
        invocation.front_end.append("-gline-tables-only" if word in ("-g1", "-ggdb1") else "-g")
    elif _FOR_THE_LINKER.fullmatch(word):
        invocation.link_line += option
        invocation.has_linker_input |= word.startswith(("-l", "-Wl,", "-Xlinker"))
    elif word.partition("=")[0] not in without_effect.DRIVER_FLAGS:
        invocation.front_end += option
        invocation.link_line += option if _FOR_BOTH.fullmatch(word) else []
