"""Cut STG's text into tokens, one at a time, and read the literals among them."""

import re
import unicodedata
from typing import Final, NoReturn

from lowtide.frontends.stg.spelling import ESCAPES, KEYWORDS, continues_name, is_name, names_constructor
from lowtide.support.errors import InputError, Place

_NAME_PART: Final = r"(?:[A-Za-z0-9_']|[^\x00-\x7f\s])"  # which takes in too much: see `_name`
_NAME: Final = rf"(?![0-9']){_NAME_PART}++"
_SPACE: Final = re.compile(r"(?:\s++|--[^\n]*+)*+")
_TOKEN: Final = re.compile(
    rf"""(?P<primop>(?:{_NAME}|[-+*/=<>]++)\#++)
    |(?P<name>{_NAME})
    |(?P<float>(?:-?[0-9]++(?:\.[0-9]++(?:[eE][-+]?[0-9]++)?|[eE][-+]?[0-9]++)|[-+](?:inf|nan))(?!{_NAME_PART}))
    |(?P<integer>-?[0-9]{_NAME_PART}*+)
    |(?P<string>"(?:[^"\\\n]|\\.)*+")
    |(?P<character>'(?:[^'\\\n]|\\.)*+')
    |(?P<mark>->|\.\.\.|[][(){{}},;:=|&*+.])
    |(?P<end>\Z)""",
    re.VERBOSE,
)
_ENDINGS: Final = ("name", "constructor", "integer", "float", "string", "character", ")", "}")
_DECLARATION: Final = re.compile(r"(?:data|import)\s|(?!(?:let|and|in|eval|do|join|case|of)\s)[^\W\d][^=;{]*+=")
_ESCAPE: Final = re.compile(r"\\(x[0-9a-fA-F]{2}|u\{[0-9a-fA-F]{1,6}\}|.)")
_INTEGER: Final = re.compile(r"-?(?:(0[xX][0-9a-fA-F]{1,16})|[0-9]{1,20})")


class Tokens:
    """A cursor over a file's tokens. The `kind` of a keyword or a mark is its own text."""

    def __init__(self, text: str, file: str) -> None:
        self._text = text
        self._file = file
        self._lines = self._text.split("\n")
        self._line = self._line_start = self._start = self._end = 0
        self.kind = self.text = ""
        # Where the line before ends, if a declaration could end there and this line starts at the margin.
        self._before_margin: tuple[int, int] | None = None
        self.take()

    @property
    def place(self) -> Place:
        return Place(self._file, self._line + 1, self._start - self._line_start + 1, self._lines[self._line])

    def take(self) -> str:
        """Give this token's text, and move on."""
        taken, text, before = self.text, self._text, self._end
        space = _SPACE.match(text, before)
        assert space is not None
        match = _TOKEN.match(text, space.end())
        self._start = before if space.end() == len(text) else space.end()  # the end is where the last token stops
        if lines := text.count("\n", before, self._start):
            may_end = text[self._start - 1] == "\n" and self.kind in _ENDINGS
            self._before_margin = (self._line, before - self._line_start) if may_end else None
            self._line, self._line_start = self._line + lines, text.rindex("\n", before, self._start) + 1
        if match is None:
            self._refuse_character(text[self._start])
        self.kind, self.text, self._end = match.lastgroup or "", match[0], match.end()
        if self.kind == "mark" or self.text in KEYWORDS:
            self.kind = self.text
        elif self.kind == "name":
            self.text = self._name()
            self.kind = "constructor" if names_constructor(self.text) else "name"
        return taken

    def _name(self) -> str:
        """Check and normalise a name, since a pattern cannot say which of Unicode's characters are letters."""
        if not is_name(self.text):
            self._start += next((at for at, character in enumerate(self.text) if not continues_name(character)), 0)
            self._refuse_character(self._text[self._start])
        return unicodedata.normalize("NFC", self.text)

    def _refuse_character(self, character: str) -> NoReturn:
        if character in "\"'":
            self.fail("this quotation does not end on its line")
        if chr(0xD800) <= character <= chr(0xDFFF):
            self.fail("this is not UTF-8")
        self.fail(f"{character!r} means nothing here" + (": a primop ends in `#`" if character in "-/<>" else ""))

    def fail(self, cause: str) -> NoReturn:
        raise InputError(cause, self.place)

    def expected(self, what: str) -> NoReturn:
        if self._before_margin is not None and _DECLARATION.match(self._lines[self._line]):
            line, column = self._before_margin
            place = Place(self._file, line + 1, column + 1, self._lines[line])
            raise InputError("expected `;` to end this declaration, since the next line seems to start another", place)
        self.fail(f"expected {what}, not " + ("the end of the file" if self.kind == "end" else f"`{self.text:.40}`"))

    def accept(self, kind: str) -> bool:
        if self.kind != kind:
            return False
        self.take()
        return True

    def expect(self, kind: str, what: str = "") -> str:
        if self.kind != kind:
            self.expected(what or f"`{kind}`")
        return self.take()

    def integer(self) -> int:
        """Read an integer, or a character as its code point."""
        if self.kind == "character":
            text = self._unescaped().decode(errors="surrogateescape")
            if len(text) != 1:
                self.fail("single quotes hold one character")
            self.take()
            is_raw_byte = chr(0xDC80) <= text <= chr(0xDCFF)
            return ord(text) - 0xDC00 if is_raw_byte else ord(text)
        if self.kind != "integer":
            self.expected("an integer")
        match = _INTEGER.fullmatch(self.text)
        if match is None:
            self.fail(f"`{self.text:.40}` is not an integer of at most 64 bits")
        return int(self.take(), 16 if match[1] else 10)

    def string(self) -> bytes:
        if self.kind != "string":
            self.expected("a string")
        content = self._unescaped()
        self.take()
        return content

    def _unescaped(self) -> bytes:
        def replace(match: re.Match[str]) -> str:
            escape = match[1]
            if escape in ESCAPES:
                return ESCAPES[escape]
            code = int(escape[1:].strip("{}") or "-1", 16)
            if escape[0] == "x" and code >= 0:
                return bytes([code]).decode(errors="surrogateescape")
            if not 0 <= code <= 0x10FFFF or 0xD800 <= code <= 0xDFFF:
                self.fail(f"`{match[0]}` is not an escape")
            return chr(code)

        try:
            return _ESCAPE.sub(replace, self.text[1:-1]).encode(errors="surrogateescape")
        except UnicodeEncodeError:
            self.fail("this is not UTF-8")
