"""List what comes before the graph: the input's own text, STG and Cmm."""

import os
import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Final

from lowtide.cli.explorer.listing import Column, Language, Line
from lowtide.frontends.llvm.tokens import name_of
from lowtide.support.errors import Place
from lowtide.support.inputs import Input, read_file

_WORD: Final = re.compile(r'%"[^"]*"|"[^"]*"|[%@!#][-\w$.]+|[\w$\']+')
_ASSIGNMENT: Final = re.compile(r'\s*(?:%"[^"]*"|[-\w$.%(), ]+?) = ')
_STG_VARIABLE: Final = re.compile(r"(?<![\w':&])[a-z][\w']*+(?!#)")
_LABEL: Final = re.compile(r'("[^"]*"|[-\w$.]+):')


def text_column(stage: str, language: Language, text: list[str], names: Collection[str]) -> Column:
    """A name is defined where it is assigned or is a label, or failing that where it is first mentioned."""
    assigned = [[name for name in _assigned(line, language) if name in names] for line in text]
    defined = {name for written in assigned for name in written}
    repeats: Counter[str] = Counter()
    lines = []
    for line, written in zip(text, assigned, strict=True):
        mentioned = [word for word in _WORD.findall(line) if word in names]
        fresh = [name for name in dict.fromkeys(mentioned) if name not in defined]
        defined.update(fresh)
        uses = Counter(mentioned) - Counter(written + fresh)
        repeats[line] += 1
        lines.append(Line(line.expandtabs(4), f"{repeats[line]} {line}", (*written, *fresh), tuple(uses)))
    return Column(stage, language, lines, renames=True)


def _assigned(line: str, language: Language) -> list[str]:
    if label := _LABEL.match(line):
        return ["%" * (language == "llvm") + label[1]]
    assignment = _ASSIGNMENT.match(line)
    return _WORD.findall(assignment[0]) if assignment and language != "stg" else []


class Definitions:
    """Cuts functions out of the inputs, and out of the files that they include."""

    def __init__(self, inputs: Sequence[Input]) -> None:
        self._files = {source.name: source.text.split("\n") for source in inputs}

    def at(self, place: Place) -> list[str]:
        """Up to the brace that closes the body. A line marker may name any file, so the line must be the one read."""
        if place.file not in self._files:
            is_readable = os.path.isfile(place.file) and os.access(place.file, os.R_OK)
            self._files[place.file] = read_file(place.file).text.split("\n") if is_readable else []
        lines, first, depth = self._files[place.file], place.line - 1, 0
        if lines[first : first + 1] != [place.text]:
            return []
        for index in range(first, len(lines)):
            code = re.sub(r'"[^"]*"|//.*', "", lines[index])
            depth += code.count("{") - code.count("}")
            if depth <= 0 and code.partition(" ;")[0].rstrip().endswith("}"):
                return lines[first : index + 1]
        return [place.text]


def llvm_names(text: list[str]) -> dict[str, str]:
    """How the text spells each local name."""
    words = (word for line in text for word in (*_assigned(line, "llvm"), *_WORD.findall(line)))
    return {name_of(word): word for word in words if word.startswith("%")}


def stg_bindings(source: Input) -> dict[str, tuple[list[str], set[str]]]:
    """By its symbol, the text and the local names of each top-level binding, those from the prelude among them."""
    from lowtide.driver.through_cmm import read_stg
    from lowtide.frontends.stg.printer import print_program
    from lowtide.frontends.stg.spelling import KEYWORDS

    program = read_stg(source.text, source.name)
    paragraphs = print_program(program).rstrip("\n").split("\n\n")
    others = KEYWORDS.union(variable.name for variable, _ in program.bindings)
    return {
        variable.symbol: (paragraph.split("\n"), set(_STG_VARIABLE.findall(paragraph)) - others)
        for (variable, _), paragraph in zip(reversed(program.bindings), reversed(paragraphs), strict=False)
    }
