"""Meet or refuse the flags that are meant for clang's code generator, which `lowtide-cc` never runs.

Most flags leave their mark in the IR, where the reader judges them. The rest are judged here, in the command that
clang's driver would give to `clang -cc1`. That has one spelling for each, however the user has written it. A flag that
is not known to be carried out, or to be harmless, is refused.
"""

import os
import re
import shlex
import sys
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Final

from lowtide.cli import system
from lowtide.cli.cc_front_end import is_for_the_front_end
from lowtide.frontends.llvm import without_effect
from lowtide.ir.module import Function, Module
from lowtide.support.errors import InputError

# These say nothing of code generation, so a command with no others needs no question to clang.
_ONLY_FOR_THE_FRONT_END: Final = re.compile(r"[^-].*|-(?:[DIMOUiw].*|W(?![pa],).*|std=.*|g|gline-tables-only|pthread)")
_LEVEL_OR_LINES: Final = re.compile(r"-O.*|-g|-gline-tables-only")
_MET: Final = ("-ffunction-sections", "-fdata-sections")
_TURNS_OFF: Final = re.compile(r"-f.*=(?:none|off)|-fno-sanitize.*|-exception-model=dwarf")


class BackEndFlags:
    """What one run of clang would ask of its code generator."""

    def __init__(self, clang: Callable[[], list[str]], flags: Sequence[str]) -> None:
        """Judge the user's `flags`, and raise InputError if one cannot be met. `clang` gives the bare command."""
        self._for_assembler = {word for flag in flags if flag.startswith("-Wa,") for word in flag.split(",")}
        is_plain = all(map(_ONLY_FOR_THE_FRONT_END.fullmatch, flags))
        self._words = [] if is_plain else _cc1_words([*clang(), *flags])
        if unknown := _unknown(self._words):
            _refuse_added(unknown, clang(), flags)

    def apply(self, module: Module) -> None:
        """Carry out `-ffunction-sections` and `-fdata-sections`."""
        for_functions, for_data = (flag in self._words for flag in _MET)
        for symbol in module.symbols.values():
            symbol.has_own_section = for_functions if isinstance(symbol, Function) else for_data

    def warn_of_assembly(self, path: str, cause: str, is_shown: bool) -> None:
        """Report one of the assembler's warnings, as `-Wa,--fatal-warnings` and `-Wa,--no-warn` ask."""
        if "--fatal-warnings" in self._for_assembler:
            raise InputError(cause)
        if is_shown and self._for_assembler.isdisjoint(["--no-warn", "-W"]):
            print(f"{path}: warning: {cause}", file=sys.stderr)


def _cc1_words(command: list[str]) -> list[str]:
    """The arguments that clang's driver would give to `-cc1`. If it objects, the run that follows will say so."""
    lines = system.ask_tool([*command, "-###", "-w", "-Qunused-arguments", "-S", "-emit-llvm", "-x", "c", os.devnull])
    start = lines.find(' "-cc1" ')
    return [] if start < 0 else shlex.split(lines[start:])


def _refuse_added(unknown: list[str], clang: list[str], flags: Sequence[str]) -> None:
    """Refuse the first unknown word that the user's flags add to clang's defaults, by the user's own name for it."""
    defaults = _unknown(_cc1_words([*clang, *filter(_LEVEL_OR_LINES.fullmatch, flags)]))
    for word in unknown:
        if word not in defaults:
            causes = (flag for flag in flags if flag[:1] == "-" and word in _unknown(_cc1_words([*clang, flag])))
            raise InputError(f"{next(causes, word)} is not supported")


def _unknown(words: list[str]) -> list[str]:
    """The flags that nothing carries out, and that are not known to be harmless."""
    unknown = []
    for before, word in pairwise(words):
        name = word.partition("=")[0]
        if before == "-mllvm":
            if "-" + name.lstrip("-") not in without_effect.CLANG_FLAGS:
                unknown.append(f"-mllvm {word}")
        elif word.startswith("-") and word not in ("-", "-mllvm") and before != "-target-feature":
            is_carried_out = is_for_the_front_end(name) or name in _MET or _TURNS_OFF.fullmatch(word)
            if not is_carried_out and name not in without_effect.CLANG_FLAGS:
                unknown.append(word)
    return unknown
