"""List what comes before the graph: the input's own text, STG and Cmm."""

import os
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Final

from lowtide.cli.explorer.listing import Column, Language, Line
from lowtide.driver.through_cmm import read_stg
from lowtide.frontends.llvm.tokens import name_of
from lowtide.frontends.stg.printer import print_program
from lowtide.frontends.stg.reader import PRELUDE, prelude_text
from lowtide.ir import ops
from lowtide.ir.graph import OPEN, Block, Node
from lowtide.support.errors import Place
from lowtide.support.inputs import Input, read_file

_WORD: Final = re.compile(r'%"[^"]*"|"[^"]*"|[%@!#][-\w$.]+|[\w$\']+')
_ASSIGNMENT: Final = re.compile(r'\s*(?:%"[^"]*"|[-\w$.%(), ]+?) = ')
_STG_MARK: Final = re.compile(r""" "(?:\\.|[^"\\])*" | (?<![\w'])'(?:\\.|[^'\\])+' | --.* | [{};] """, re.VERBOSE)
_STORE_OR_TERMINATOR: Final = re.compile(r"\s*(store|br|switch|indirectbr|ret|resume|unreachable)\b(?!:)")
_CALL: Final = re.compile(r'\s*(?:%\S+ = )?(?:\w*tail )?(?:call|invoke) .*?([@%](?:"[^"]*"|[-\w$.]+))\(')
_LABEL: Final = re.compile(r'("[^"]*"|[-\w$.]+):')


def text_column(
    stage: str, language: Language, text: list[str], names: Collection[str], effects: Mapping[int, str]
) -> Column:
    """List some text. A name is defined where it is assigned or is a label, or else where it is first mentioned.

    `effects` has a name for what a line does, such as a call or a branch, by the line's index.
    """
    assigned = [[name for name in _assigned(line, language) if name in names] for line in text]
    defined = {name for written in assigned for name in written}
    repeats: Counter[str] = Counter()
    lines = []
    for index, (line, written) in enumerate(zip(text, assigned, strict=True)):
        code = line.partition("--")[0] if language == "stg" else line
        mentioned = [word for word in _WORD.findall(code) if word in names]
        effect = [effects[index]] if index in effects else []
        fresh = [name for name in dict.fromkeys(mentioned) if name not in defined]
        defined.update(fresh)
        uses = Counter(mentioned) - Counter(written + fresh)
        repeats[line] += 1
        lines.append(Line(line.expandtabs(4), f"{repeats[line]} {line}", (*effect, *written, *fresh), tuple(uses)))
    return Column(stage, language, lines, renames=True)


def _assigned(line: str, language: Language) -> list[str]:
    if label := _LABEL.match(line):
        return [("%" if language == "llvm" else "") + label[1]]
    assignment = _ASSIGNMENT.match(line)
    return _WORD.findall(assignment[0]) if assignment and language != "stg" else []


class Definitions:
    """Cuts functions out of the inputs, and out of the files that they include."""

    def __init__(self, inputs: Sequence[Input]) -> None:
        self._files = {source.name: source.text.split("\n") for source in inputs}

    def at(self, place: Place) -> list[str]:
        """The lines of the definition at a place. A line marker may name any file, so its line must be the one read."""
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
    """Map each local name of some LLVM IR to its spelling there."""
    words = (word for line in text for word in (*_assigned(line, "llvm"), *_WORD.findall(line)))
    return {name_of(word): word for word in words if word.startswith("%")}


def llvm_effects(text: list[str], entry: Block, blocks: Mapping[str, Block]) -> dict[int, Node]:
    """The node for each line that is a call, a store or a terminator, by the line's index.

    The reader makes a block's nodes in the order of its text. Where it has made more or fewer of one kind than there
    are lines, as it does for the store of a struct, those lines are left out.
    """
    lines: dict[tuple[Block | None, str], list[int]] = {}
    block: Block | None = entry
    for index, line in enumerate(text):
        if label := _LABEL.match(line):
            block = blocks.get(f"%{label[1]}")
        elif kind := _kind_of_line(line):
            lines.setdefault((block, kind), []).append(index)
    nodes: dict[tuple[Block | None, str], list[Node]] = {}
    for block in {entry, *blocks.values()}:
        for node in block.nodes() if block.terminator is not OPEN else []:
            nodes.setdefault((block, _kind_of_node(node)), []).append(node)
    paired = [key for key in lines if len(lines[key]) == len(nodes.get(key, []))]
    return {index: node for key in paired for index, node in zip(lines[key], nodes[key], strict=True)}


def _kind_of_line(line: str) -> str:
    if match := _STORE_OR_TERMINATOR.match(line):
        return "store" if match[1] == "store" else "terminator"
    if match := _CALL.match(line):
        callee = name_of(match[1]) if match[1].startswith("@") else ""
        return callee.split(".")[1] if callee.startswith("llvm.mem") else f"@{callee}"
    return ""


def _kind_of_node(node: Node) -> str:
    if node.op in (ops.CALL, ops.INVOKE):
        callee = node.inputs[0]
        return f"@{callee.symbol.name}" if callee.op == ops.ADDRESS else "@"
    if node.op in (ops.STORE, ops.ORDERED_STORE):
        return "store"
    return "terminator" if ops.TRAITS[node.op] & ops.ENDS_BLOCK else ops.NAMES[node.op]


def stg_bindings(source: Input) -> dict[str, tuple[list[str], Place | None]]:
    """By its symbol, the text of each top-level binding and where that starts, those from the prelude among them.

    What GHC exports has no text, so it is printed.
    """
    program = read_stg(source.text, source.name)
    if source.name.endswith(".json"):
        paragraphs = print_program(program).rstrip("\n").split("\n\n")
        pairs = zip(reversed(program.bindings), reversed(paragraphs), strict=False)
        return {variable.symbol: (paragraph.split("\n"), None) for (variable, _), paragraph in pairs}
    files = {source.name: re.split(r"\r\n?|\n", source.text), PRELUDE: prelude_text().split("\n")}
    places = [(variable.symbol, variable.place) for variable, _ in program.bindings if variable.place is not None]
    return {symbol: (_stg_declaration(files[place.file], place), place) for symbol, place in places}


def _stg_declaration(lines: list[str], place: Place) -> list[str]:
    """The lines from a place up to the first semicolon that is outside all braces."""
    depth = 0
    for index in range(place.line - 1, len(lines)):
        start = place.column - 1 if index == place.line - 1 else 0
        for mark in _STG_MARK.findall(lines[index], start):
            depth += (mark == "{") - (mark == "}")
            if mark == ";" and not depth:
                return lines[place.line - 1 : index + 1]
    return lines[place.line - 1 :]
