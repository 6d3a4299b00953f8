"""Cut the text of a body into lines, and those into their shapes and their names. See Note [Templates]."""

import re
from itertools import accumulate
from typing import Final

from lowtide.frontends.llvm.tokens import DEBUG_NOTE, Source, Statement
from lowtide.support.errors import InputError

# An invoke, a landingpad and a switch go on past a line break.
_BREAK: Final = re.compile(r"\n(?! ++(?:to label |cleanup\b|catch |filter |i\d++ |\]))")
# A hole is where a name was. It follows a sigil, or is a label and follows the null that stands for a line break.
_HOLE: Final = re.compile(r'([%@\0]"?+)(?!llvm\.)([-+\w.$]++)', re.ASCII)
_DEBUG_INFORMATION: Final = rf", !(?:dbg|DIAssignID) !\d++|(?<=\n) ++(?:{DEBUG_NOTE})"


class Lines:
    """The lines of one body. Their shapes have no debugging information, so that it cannot change the code."""

    def __init__(self, source: Source, start: int, end: int, is_described: bool) -> None:
        self._start = start
        self._text = text = source.text[start:end]
        if "\0" in text:
            raise InputError("the body holds a null")
        parts = _HOLE.split(_BREAK.sub("\0", re.sub(_DEBUG_INFORMATION, "", text) if is_described else text))
        self.names: list[str] = parts[2::3]
        parts[2::3] = ["_"] * len(self.names)
        self.shapes = "".join(parts).split("\0")
        self._lengths: list[int] = []  # of all the lines before each, less their breaks

    def texts(self) -> list[str]:
        """The lines as they were written."""
        return _BREAK.split(self._text)

    def statement(self, index: int) -> Statement:
        """Where a line is in the source."""
        if not self._lengths:
            self._lengths = [0, *accumulate(map(len, self.texts()))]
        start = self._start + index
        return Statement("define", start + self._lengths[index], start + self._lengths[index + 1])


def count_holes(shape: str) -> int:
    count = shape.count("%_") + shape.count("@_") + shape.startswith(("_", '"_'))
    return count + shape.count('%"_') + shape.count('@"_') if '"' in shape else count
