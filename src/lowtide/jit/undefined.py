"""Find the line that names a symbol which the loader could not find. An object file knows nothing of lines."""

import os
import re
from collections.abc import Sequence
from typing import Final

from lowtide.builder.compiling import Built
from lowtide.builder.mistakes import place_of
from lowtide.jit.loader.process import SymbolError
from lowtide.support.errors import InputError, Place
from lowtide.support.inputs import Input

# For each language, what goes before a symbol's name, and a comment.
_IR: Final = "@", r";.*"
_LANGUAGES: Final = {".stg": ("", r"--.*"), ".cmm": ("", r"//.*|/\*(?s:.*?)\*/")}


def located(error: SymbolError, inputs: Sequence[Input], sources: Sequence[object] = ()) -> InputError:
    """`sources` are what the inputs were made from. The text of a Module is not the user's, so it is not searched."""
    modules = {index: source for index, source in enumerate(sources) if isinstance(source, Built)}
    for name in error.names:
        for index, text in enumerate(inputs):
            place = _declaration(name, modules[index]) if index in modules else _first_mention(name, text)
            if place is not None:
                return InputError(error.cause, place)
    return InputError(error.cause)


def _declaration(name: str, module: Built) -> Place | None:
    return place_of(module._sites[name]) if name in module._sites else None


def _first_mention(name: str, source: Input) -> Place | None:
    sigil, comment = _LANGUAGES.get(os.path.splitext(source.name)[1], _IR)
    text, word = source.text, re.escape(name)
    for match in re.finditer(rf'({sigil}"{word}"|(?<![\w$.]){sigil}{word}(?![\w$.]))|"[^"\n]*"|{comment}', text):
        if match[1]:
            start = text.rfind("\n", 0, match.start()) + 1
            line = text[start:].partition("\n")[0]
            return Place(source.name, text.count("\n", 0, start) + 1, match.start() - start + 1, line)
    return None
