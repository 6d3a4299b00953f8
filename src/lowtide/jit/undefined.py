"""Find the line that names a symbol which the loader could not find. An object file knows nothing of lines."""

import os
import re
from collections.abc import Sequence
from typing import Final

from lowtide.driver.sources import InMemory, Source
from lowtide.jit.loader.process import SymbolError
from lowtide.support.errors import InputError, Place
from lowtide.support.inputs import Input

# For each language, what goes before a symbol's name, and a comment.
_IR: Final = "@", r";.*"
_LANGUAGES: Final = {".stg": ("", r"--.*"), ".cmm": ("", r"//.*|/\*(?s:.*?)\*/")}


def located(error: SymbolError, inputs: Sequence[Source]) -> InputError:
    """The same error, at the first place where a source names one of its symbols."""
    for name in error.names:
        for source in inputs:
            place = source.locate(name) if isinstance(source, InMemory) else _first_mention(name, source)
            if place is not None:
                return InputError(error.cause, place)
    return InputError(error.cause)


def _first_mention(name: str, source: Input) -> Place | None:
    sigil, comment = _LANGUAGES.get(os.path.splitext(source.name)[1], _IR)
    text, word = source.text, re.escape(name)
    for match in re.finditer(rf'({sigil}"{word}"|(?<![\w$.]){sigil}{word}(?![\w$.]))|"[^"\n]*"|{comment}', text):
        if match[1]:
            start = text.rfind("\n", 0, match.start()) + 1
            line = text[start:].partition("\n")[0]
            return Place(source.name, text.count("\n", 0, start) + 1, match.start() - start + 1, line)
    return None
