"""Run C's preprocessor over Cmm, and keep each token's place. This is the only module that imports pcpp.

Note [Places through macros]
pcpp copies a token's `source` to all that the token expands to, so here `source` is a file and an offset. A
token that was written outside any definition also has that as its `origin`, which survives being an argument.
"""

import bisect
import io
import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Final

from pcpp import Preprocessor

from lowtide.frontends.cmm.tokens import Source
from lowtide.support.errors import InputError, Place
from lowtide.support.inputs import read_file

DEEPEST_INCLUDE: Final = 64
DEEPEST_MACRO: Final = 100
MOST_EXPANDED_TOKENS: Final = 30_000  # in one use of a macro, counting each step of its expansion


class _Expander(Preprocessor):  # type: ignore[misc]
    def __init__(self, main: Source) -> None:
        super().__init__()
        for name in ("__DATE__", "__TIME__", "__PCPP__"):  # the output depends on the input alone
            del self.macros[name]
        self.expand_filemacro = False
        self._opened = main
        self._expansions: list[Any] = []
        self._expanded_tokens = 0
        self._line_start: tuple[Source, int] = (main, 0)

    def error(self, cause: str, where: object = None) -> InputError:
        source, offset = where if isinstance(where, tuple) else self._line_start
        return InputError(cause, source.place(offset))

    def on_error(self, file: object, line: int, message: str) -> None:
        if message.startswith("Could not evaluate"):
            raise self.error("this condition cannot be evaluated")
        raise self.error(message[0].lower() + message[1:].strip(), file)

    def on_file_open(self, is_system_include: bool, path: str) -> io.StringIO:
        if self.include_depth > DEEPEST_INCLUDE:
            raise self.error(f"includes are nested more than {DEEPEST_INCLUDE} deep")
        if not os.path.isfile(path):
            raise FileNotFoundError(path)
        shown = os.path.relpath(path)
        self._opened = Source(read_file(path).text, path if shown.startswith("..") else shown)
        return io.StringIO()

    def on_include_not_found(self, is_malformed: bool, is_system_include: bool, folder: str, name: str) -> None:
        raise self.error("expected a file's name" if is_malformed else f"cannot find '{name}': give its folder with -I")

    def on_directive_unknown(self, directive: Any, tokens: list[Any], *_: object) -> bool:
        if directive.value == "error":
            raise self.error("#error " + "".join(token.value for token in tokens))
        if directive.value not in ("pragma", "warning", "line") and not directive.value.isdigit():
            raise self.error(f"unknown directive '#{directive.value}'")
        return True

    def group_lines(self, *_: object) -> Iterator[list[Any]]:
        """Cut the file that was opened last into lines of tokens. pcpp's own method would move the columns."""
        source, lexer, line = self._opened, self.lexer.clone(), []
        lexer.lineno = 1
        lexer.input(source.text + "\n")
        for token in iter(lexer.token, None):
            token.source = token.origin = (source, min(token.lexpos, len(source.text)))
            if token.value == "__FILE__":
                token.type, token.value = self.t_STRING, '"' + source.name.translate({34: '\\"', 92: "\\\\"}) + '"'
            line.append(token)
            if token.value == "\n":
                self._line_start = line[0].source
                yield line
                line = []
        if line:
            yield line

    def define(self, tokens: Any) -> None:
        for token in () if isinstance(tokens, str) else tokens:
            token.origin = None
        super().define(tokens)

    def expand_macros(self, tokens: list[Any], expanding_from: Sequence[str] = ()) -> Any:
        """Expand macros a statement at a time, since pcpp copies all that follows each use of one."""
        if self._expansions:
            return self._expand(tokens, expanding_from)
        expanded, start, depth = [], 0, 0
        for end, token in enumerate(tokens, 1):
            depth += (token.value == "(") - (token.value == ")")
            if end == len(tokens) or (token.value in (";", "}") and depth <= 0):
                expanded += self._expand(tokens[start:end], expanding_from)
                start = end
        return expanded

    def _expand(self, tokens: list[Any], expanding_from: Sequence[str]) -> Any:
        self._expansions.append(tokens)
        if len(self._expansions) <= 2:
            self._expanded_tokens = 0
        else:
            self._expanded_tokens += len(tokens) + 1
            if len(self._expansions) > DEEPEST_MACRO:
                raise self.error(f"macros are nested more than {DEEPEST_MACRO} deep", self._use())
            if self._expanded_tokens > MOST_EXPANDED_TOKENS:
                raise self.error(f"this macro expands to more than {MOST_EXPANDED_TOKENS:,} tokens", self._use())
        expanded = super().expand_macros(tokens, list(expanding_from))
        self._expansions.pop()
        return expanded

    def _use(self) -> object:
        """Where the outermost macro that is being expanded was written."""
        waiting = (t for t in self._expansions[0] if t.lineno == self.linemacro and t.value in self.macros)
        return next((token.source for token in waiting), None)


def preprocess(
    source: Source, folders: Sequence[str], definitions: Sequence[str]
) -> tuple[str, Callable[[int], Place]]:
    """Give the preprocessed text, and where each offset in it came from. A definition is `NAME` or `NAME=VALUE`."""
    expander = _Expander(source)
    expander.path = list(folders)
    pieces: list[str] = []
    starts = [0]
    origins: list[tuple[Source, int]] = []
    try:
        for definition in definitions:
            name, equals, value = definition.partition("=")
            if not name.partition("(")[0].isidentifier():
                raise InputError(f"'{definition}' is not a definition: write NAME or NAME=VALUE")
            expander.define(f"{name} {value if equals else 1}")
        expander.parse(source.text, source.name)
        for token in iter(expander.token, None):
            origin = getattr(token, "origin", None) or token.source
            pieces.append(token.value)
            starts.append(starts[-1] + len(token.value))
            origins.append(origin if isinstance(origin, tuple) else (source, 0))
    except (LookupError, AssertionError, AttributeError, TypeError, ValueError, RecursionError) as error:
        # pcpp indexes what a directive should have without checking that it is there.
        raise expander.error("this directive is malformed") from error

    def locate(offset: int) -> Place:
        file, start = origins[bisect.bisect_right(starts, offset, hi=len(origins)) - 1] if origins else (source, 0)
        return file.place(start)

    return "".join(pieces), locate
