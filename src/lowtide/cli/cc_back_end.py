"""Meet or refuse the flags that are meant for clang's code generator, which `lowtide-cc` never runs.

Most flags leave their mark in the IR, where the reader judges them. The rest are judged here, in the command that
clang's driver would give to `clang -cc1`. That has one spelling for each, however the user has written it.
"""

import os
import re
import shlex
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Final

from lowtide.cli import system
from lowtide.frontends.llvm import without_effect
from lowtide.ir.module import Function, Module
from lowtide.support.errors import InputError

# These say nothing of code generation, so a command with no others needs no question to clang.
_ONLY_FOR_THE_FRONT_END: Final = re.compile(r"[^-].*|-(?:[DIMOUiw].*|W(?![pa],).*|std=.*|gline-tables-only|pthread)")
# What only LLVM's passes or its code generator would act on.
_FOR_THE_BACK_END: Final = re.compile(
    r"""-m.*|-pg|-coverage-.*-file.*|-exception-model(?!=dwarf).*|-opt-record-file|-stack-usage-file|-split-dwarf-.*
    |--gsframe|-f(?:
        sanitize.*|experimental-sanitize.*|xray-.*|memory-profile.*|profile-(?:instrument|arcs).*(?<!=none)|test-coverage
        |coverage-mapping|pseudo-probe.*|pass-plugin.*|jmc|basic-block-.*(?<!=none)|(?:experimental-)?call-graph-section
        |embed-bitcode(?!=off).*|embed-offload.*|emulated-tls|separate-named-sections|stack-size-section|thinlto-index.*
        |no-use-init-array|no-zero-initialized-in-bss|lto(?:=.*)?
    )""",
    re.VERBOSE,
)
# Of the flags that start with -m, these are the ones that clang's front end carries out or writes into the IR.
_SEEN_IN_THE_IR: Final = frozenset(
    """-main-file-name -malign-double -mbranch-protection-pauth-lr -mbranch-target-enforce -mcmodel
    -mconstructor-aliases -mdefault-visibility-export-mapping -menable-no-infs -menable-no-nans
    -menable-unsafe-fp-math -mfentry -mfloat-abi -mframe-pointer -mfunction-return -mguarded-control-stack
    -mindirect-branch-cs-prefix -mlarge-data-threshold -mlong-double-128 -mlong-double-64 -mlong-double-80
    -mms-bitfields -mms-layout-compatibility -mno-constructor-aliases -mno-stack-arg-probe -mno-tls-direct-seg-refs
    -mprefer-vector-width -mreassociate -mrecip -mregparm -msign-return-address -msign-return-address-key
    -mskip-rax-setup -msoft-float -mstack-alignment -mstack-probe-size -mstack-protector-guard
    -mstack-protector-guard-offset -mstack-protector-guard-reg -mstack-protector-guard-symbol -mstackrealign
    -mthread-model -mvscale-max -mvscale-min""".split()
)


class BackEndFlags:
    """What one run of clang would ask of its code generator."""

    def __init__(self, clang: Callable[[], list[str]], flags: Sequence[str]) -> None:
        """`clang` gives the command without the user's `flags`. One that cannot be met raises InputError."""
        is_plain = all(map(_ONLY_FOR_THE_FRONT_END.fullmatch, flags))
        self._words = [] if is_plain else _cc1_words([*clang(), *flags])
        if refused := _first_refused(self._words):
            causes = (flag for flag in flags if flag[:1] == "-" and _first_refused(_cc1_words([*clang(), flag])))
            raise InputError(f"{next(causes, refused)} is not supported")

    def apply(self, module: Module) -> None:
        """Carry out `-ffunction-sections` and `-fdata-sections`."""
        for_functions, for_data = "-ffunction-sections" in self._words, "-fdata-sections" in self._words
        for symbol in module.symbols.values():
            symbol.has_own_section = for_functions if isinstance(symbol, Function) else for_data


def _cc1_words(command: list[str]) -> list[str]:
    """The arguments that clang's driver would give to `-cc1`. If it objects, the run that follows will say so."""
    lines = system.ask_tool([*command, "-###", "-w", "-Qunused-arguments", "-S", "-emit-llvm", "-x", "c", os.devnull])
    start = lines.find(' "-cc1" ')
    return [] if start < 0 else shlex.split(lines[start:])


def _first_refused(words: list[str]) -> str | None:
    for before, word in pairwise(words):
        name = word.partition("=")[0]
        if before == "-mllvm":
            if "-" + name.lstrip("-") not in without_effect.CLANG_FLAGS:
                return f"-mllvm {word}"
        elif before != "-target-feature" and word != "-mllvm" and _FOR_THE_BACK_END.fullmatch(word):
            if name not in _SEEN_IN_THE_IR and name not in without_effect.CLANG_FLAGS:
                return word
    return None
