"""Trace a place in LLVM IR back to the front end's source, by the IR's line tables. It is only for error messages."""

import re
from typing import Final, NamedTuple

from lowtide.frontends.llvm.metadata import Metadata
from lowtide.frontends.llvm.tokens import Source, name_of
from lowtide.ir.attributes import SourceLine
from lowtide.support.errors import Place

_LOCATION: Final = r"!dbg (!\d+)"
_SYMBOL: Final = r'@(?:[-\w.$]+|"[^"]*")'


class Origin(NamedTuple):
    function: str  # or an empty string
    line: SourceLine | None


def origin_of(text: str, place: Place) -> Origin:
    """The function that a place is in, and its line. An attribute group is traced to its first use in a function."""
    lines = text.split("\n")
    at = place.line - 1
    if group := re.match(r"attributes (#\d+)", place.text):
        uses = (n for n, line in enumerate(lines) if line.startswith(("define", " ")) and group[1] in line.split())
        at = next(uses, at)
    start = next((n for n in range(at, -1, -1) if lines[n].startswith(("define", "}"))), None)
    if start is None or lines[start].startswith("}"):
        return Origin("", None)
    source = Source(text, place.file)
    metadata = Metadata(source)
    metadata.statements = {statement.head: statement for statement in source.statements()}
    end = next((n for n in range(at, len(lines)) if lines[n].startswith("}")), at)
    locations = re.findall(_LOCATION, "\n".join([*lines[at:end], lines[start]]))
    return Origin(_function_name(text, lines[start]), next(filter(None, map(metadata.source_line, locations)), None))


def _function_name(text: str, header: str) -> str:
    """The name that the source gives a function, or else its symbol's."""
    subprogram = re.search(_LOCATION, header)
    named = subprogram and re.search(rf'\n{subprogram[1]} = .*?DISubprogram\(name: ("[^"]*")', text)
    symbol = re.search(_SYMBOL, header)
    return name_of(named[1] if named else symbol[0] if symbol else "")
