"""Cut the text into top-level statements, and a statement into tokens.

Tokens are plain strings and carry no position: an error finds its line and column by scanning the
statement again. A statement is tokenised only when it is read, so unused metadata costs almost nothing.
"""

import re
from itertools import islice
from typing import Final, NoReturn

from lowtide.support.errors import InputError, Place

DEEPEST_NESTING: Final = 100

_NAME: Final = r'(?:[-\w.$\\]++|"[^"]*+")'
_USUAL: Final = r"[,=()]|[%@!#0-9a-z][-+\w.$]++:?"  # the general pattern matches these too, but more slowly
_TOKEN: Final = rf'({_USUAL}|[%@$!c]?"[^"]*+":?|[%@!#]?[-+\w.$]++:?|\S|\Z)'
_COMMENT: Final = r";.*+"
# What says where a variable is, in either of its forms, is passed over as a comment is.
DEBUG_NOTE: Final = (
    r"\#dbg_.*+|(?:tail )?call void @llvm\.dbg\.\w++\(.*?, metadata !DIExpression\([^()]*+\)\), !dbg !\d++"
)
_STATEMENT: Final = re.compile(
    rf"\n[ \t]*+(?:([@$!^]{_NAME})[ \t]*=|(%{_NAME})[ \t]*=[ \t]*type\b"
    r"|(define|declare|attributes|target|source_filename|module|uselistorder_bb)(?![-\w.$:]))",
    re.ASCII,
)
_WHOLE_STRINGS: Final = rf'(?:[^";]++|"[^"]*+"|{_COMMENT})*+'
_ESCAPE: Final = rb"\\([0-9a-fA-F]{2}|\\)"
_LONGEST_INTEGER: Final = 4000
_NESTING: Final = dict.fromkeys("([{", 1) | dict.fromkeys(")]}", -1)
_USUAL_ALIGNMENTS: Final = {str(1 << shift): 1 << shift for shift in range(5)}


class Statement:
    """A stretch of the text. `head` is the name that it defines or its keyword."""

    __slots__ = ("end", "head", "start")

    def __init__(self, head: str, start: int, end: int) -> None:
        self.head = head
        self.start = start
        self.end = end


class Source:
    """The text of one file, which it cuts into statements and finds places in."""

    def __init__(self, text: str, name: str) -> None:
        self.text = text
        self.name = name
        skipped = f"(?:{_COMMENT}|{DEBUG_NOTE})" if "#dbg_" in text or "@llvm.dbg." in text else _COMMENT
        self.token = re.compile(rf"\s*+(?:{skipped}\s*+)*+{_TOKEN}", re.ASCII)
        self._counted = (0, 1)  # an offset and its line, since a place is mostly near the last one
        self._quoted = (-1, "")  # the last line that was placed, and its start: all the places in a long line share it

    def statements(self) -> list[Statement]:
        """Cut the text into statements. The first has an empty head, and is whatever comes before any real one."""
        text = self.text
        found = [Statement("", 0, len(text))]
        outside = 0  # the last offset that is known to be in no string
        for match in _STATEMENT.finditer("\n" + text):  # a literal is much quicker to look for than `^`
            start = match.start()
            if start > outside and text.count('"', outside, start) % 2:
                outside = self._past_string(outside, start)
            if start >= outside:
                outside = found[-1].end = start
                found.append(Statement(match[match.lastindex or 0], start, len(text)))
        return found

    def _past_string(self, start: int, offset: int) -> int:
        """The end of the string that `offset` lies in, or else `offset`. A string may have line breaks in it."""
        whole = re.compile(_WHOLE_STRINGS).match(self.text, start, offset)
        if whole is None or whole.end() == offset:
            return offset
        return self.text.find('"', offset) + 1 or offset

    def place(self, offset: int) -> Place:
        text = self.text
        known, line = self._counted
        line += text.count("\n", known, offset) - text.count("\n", offset, known)
        self._counted = (offset, line)
        start, end = text.rfind("\n", 0, offset) + 1, text.find("\n", offset)
        if self._quoted[0] != start:
            self._quoted = (start, text[start : end if end >= 0 else len(text)])
        return Place(self.name, line, offset - start + 1, self._quoted[1])


def string_bytes(token: str) -> bytes:
    """The content of a quoted token."""
    raw = token[token.index('"') + 1 : token.rindex('"')].encode(errors="surrogateescape")
    if b"\\" not in raw:
        return raw
    return re.sub(_ESCAPE, lambda match: b"\\" if match[1] == b"\\" else bytes([int(match[1], 16)]), raw)


def is_string(token: str) -> bool:
    return len(token) > 1 and token[0] == token[-1] == '"'


def is_integer(token: str) -> bool:
    digits = token.removeprefix("-")
    return digits.isdigit() and digits.isascii() and len(digits) <= _LONGEST_INTEGER


def name_of(token: str) -> str:
    """A string's content, or a name without its sigil and quotes."""
    if '"' not in token or token.count('"') != 2:
        return token[1:]
    if "\\" not in token:
        return token[token.index('"') + 1 : token.rindex('"')]
    return string_bytes(token).decode(errors="surrogateescape")


class Tokens:
    """A cursor over one statement. Past the last token it gives empty strings."""

    def __init__(self, source: Source, statement: Statement) -> None:
        self.source = source
        self.depth = 0
        self.turn_to(statement)

    def turn_to(self, statement: Statement) -> None:
        """Go to the first token of a statement."""
        self.statement = statement
        self.tokens: list[str] = self.source.token.findall(self.source.text, statement.start, statement.end)
        self.tokens += ["", "", ""]
        self.at = 0
        self._placed = (0, statement.start)  # a token's index and its offset: places are mostly asked for in order

    def peek(self, ahead: int = 0) -> str:
        return self.tokens[self.at + ahead]

    def next(self) -> str:
        token = self.tokens[self.at]
        if not token:
            self.fail("unexpected end of the definition", self.at)
        self.at += 1
        return token

    def accept(self, token: str) -> bool:
        if self.tokens[self.at] == token:
            self.at += 1
            return True
        return False

    def expect(self, token: str) -> None:
        if self.tokens[self.at] != token:
            self.expected(f"'{token}'")
        self.at += 1

    def expect_end(self) -> None:
        if self.peek():
            self.expected("a new definition, at the start of a line")

    def more(self, closer: str, first: bool) -> bool:
        """Step through a comma-separated list: whether another item comes before `closer`."""
        token = self.tokens[self.at]
        if token == closer or (token == "," and not first):
            self.at += 1
        elif not first:
            self.expected(f"',' or '{closer}'")
        return token != closer

    def count(self) -> int:
        token = self.peek()
        if not token.isdigit() or not token.isascii() or len(token) > 20:
            self.expected("a number")
        return int(self.next())

    def alignment(self) -> int:
        value = _USUAL_ALIGNMENTS.get(self.tokens[self.at])
        if value is not None:
            self.at += 1
            return value
        value = self.count()
        if not value or value & (value - 1) or value > 1 << 28:
            self.fail("an alignment must be a power of two, at most 2**28")
        return value

    def string(self) -> str:
        if not is_string(self.peek()):
            self.expected("a string")
        return name_of(self.next())

    def skip_brackets(self) -> list[str]:
        """Skip a bracketed group, and give the tokens in it."""
        start, depth = self.at, 0
        while True:
            depth += _NESTING.get(self.next(), 0)
            if depth <= 0:
                return self.tokens[start + 1 : self.at - 1]

    def metadata_operand(self) -> str:
        """Read a node's name, or skip a node that is written in place."""
        name = self.tokens[self.at]
        if name[:1] != "!":
            self.expected("metadata")
        self.at += 1
        if self.tokens[self.at] == ("{" if name == "!" else "(" if name[:3] == "!DI" else None):
            self.skip_brackets()
        return name

    def descend(self) -> None:
        self.depth += 1
        if self.depth > DEEPEST_NESTING:
            self.fail(f"nested more than {DEEPEST_NESTING} deep")

    def place(self, index: int) -> Place:
        text, statement = self.source.text, self.statement
        known, offset = self._placed if self._placed[0] <= index else (0, statement.start)
        for match in islice(self.source.token.finditer(text, offset, statement.end), index - known + 1):
            offset = match.start(1) if match[1] else match.start()
            if not match[1]:
                break
        self._placed = index, offset
        return self.source.place(offset)

    def fail(self, cause: str, index: int | None = None) -> NoReturn:
        """Stop with an error at a token: by default, the one just read."""
        raise InputError(cause, self.place(max(self.at - 1, 0) if index is None else index))

    def expected(self, what: str) -> NoReturn:
        token = self.peek()
        self.fail(f"expected {what}, found {repr(token[:40]) if token else 'the end of the definition'}", self.at)
