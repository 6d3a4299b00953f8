"""Cmm's text as tokens, and a cursor over them that knows where each came from."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Final, TypeVar

from lowtide.frontends.cmm.expressions import DOUBLE, FLOAT, TYPES, Type
from lowtide.frontends.cmm.registers import GLOBALS, WORDS
from lowtide.support.errors import InputError, Place

Item = TypeVar("Item")

DEEPEST: Final = 100  # of brackets and blocks together, and of the operators of one expression
LONGEST_NUMBER: Final = 400  # in characters

TYPE_NAMES: Final = {
    **TYPES,
    **{f"b{type_.bits}": type_ for name, type_ in TYPES.items() if name.startswith("bits")},
    "f32": FLOAT,
    "f64": DOUBLE,
}
REGISTERS: Final = {**GLOBALS, **{f"P{register.name[1:]}": register for register in WORDS}}
KEYWORDS: Final = frozenset(
    """CLOSURE INFO_TABLE INFO_TABLE_CONSTR INFO_TABLE_FUN INFO_TABLE_RAW INFO_TABLE_RET INFO_TABLE_SELECTOR True False
    bits256 bits512 b256 b512 call case default else export foreign goto if import jump likely never prim push reserve
    return returns section switch unwind MachSp STK_CHK_ALL UnwindReturnReg""".split()
).union(TYPE_NAMES, REGISTERS)

NAME: Final = re.compile(r"(?!\.\.)[A-Za-z_.$@][A-Za-z0-9_.$@]*")
_REGISTER_LIKE: Final = re.compile(r"[PRFDL][0-9]+")
_TOKEN: Final = re.compile(
    rf"""^[ \t]*\#[ \t]*(?:line\b|pragma\b|[0-9])[^\n]* | [ \t\f\v]+ | \n | //[^\n]* | /\*.*?\*/
    | (?P<token> @?"(?:[^"\\\n]|\\[^\n])*" | {NAME.pattern}
        | [0-9]+(?:\.[0-9]+)?[eE][-+]?[0-9]+ | [0-9]+\.[0-9]+ | [0-9][0-9A-Za-z_]*
        | \.\.\.? | :: | << | >> | [<>=!]= | && | \|\| | (?!/\*)[-:;{{}}\[\]()=`~/*%+&^|<>,!] )
    | (?P<stray> . )""",
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)
_LINE_MARKER: Final = re.compile(r'^[ \t]*#[ \t]*(?:line[ \t]+)?([0-9]{1,9})(?:[ \t]+"([^"\n]*)")?.*\n', re.MULTILINE)
_ESCAPE: Final = re.compile(rb"\\(?:x([0-9A-Fa-f]{1,2})|([0-7]{1,3})|(.))")
_ESCAPES: Final = dict(zip(b"abfnrtv\\'\"?", b"\a\b\f\n\r\t\v\\'\"?", strict=True))


def is_name(token: str) -> bool:
    return bool(NAME.fullmatch(token)) and token not in KEYWORDS and not _REGISTER_LIKE.fullmatch(token)


def _complaint(stray: str) -> str:
    if chr(0xD800) <= stray <= chr(0xDFFF):
        return "this is not UTF-8"
    return {'"': "this string has no end", "/": "this comment has no end"}.get(stray, f"unexpected character {stray!a}")


class Source:
    def __init__(self, text: str, name: str) -> None:
        self.text = text
        self.name = name
        self._counted = 0, 1, name  # an offset, with its line and file: places are mostly asked for in order
        self._quoted = -1, ""  # the last line that was placed, and its start: all the places in a long line share it

    def place(self, offset: int) -> Place:
        """The place of an offset, by the line markers of a preprocessor if there are any."""
        start, end = self.text.rfind("\n", 0, offset) + 1, self.text.find("\n", offset)
        since, line, file = self._counted if self._counted[0] <= start else (0, 1, self.name)
        for marker in _LINE_MARKER.finditer(self.text, since, start):
            since, line, file = marker.end(), int(marker[1]), marker[2] or file
        line += self.text.count("\n", since, start)
        self._counted = start, line, file
        if self._quoted[0] != start:
            self._quoted = start, self.text[start : end if end >= 0 else None]
        return Place(file, line, offset - start + 1, self._quoted[1])


class Tokens:
    """A cursor over a file's tokens, of which the last is empty. A quoted name, `@"text"`, may be any label."""

    def __init__(self, text: str, locate: Callable[[int], Place]) -> None:
        self.texts: list[str] = []
        self.at = 0
        self._offsets: list[int] = []
        self._locate = locate
        self._depth = 0
        for match in _TOKEN.finditer(text):
            if match.lastgroup == "token":
                self.texts.append(match[0])
                self._offsets.append(match.start())
            elif match.lastgroup == "stray":
                raise InputError(_complaint(match[0]), locate(match.start()))
        self._offsets.append(self._offsets[-1] + len(self.texts[-1]) if self.texts else 0)
        self.texts.append("")

    def names(self) -> set[str]:
        """Every name in the text, which includes all its labels."""
        return {text[2:-1] if text.startswith('@"') else text for text in self.texts}

    def place(self, at: int) -> Place:
        return self._locate(self._offsets[at])

    def error(self, cause: str, at: int | None = None) -> InputError:
        return InputError(cause, self.place(self.at if at is None else at))

    def unexpected(self, wanted: str) -> InputError:
        token = self.peek()
        if token in ("bits256", "bits512", "b256", "b512"):
            return self.error(f"the vector type '{token}' is not supported")
        if token == "MachSp" or (_REGISTER_LIKE.fullmatch(token) and token not in REGISTERS):
            return self.error(f"the register '{token[:40]}' is not supported")
        return self.error(f"expected {wanted}, found " + (f"'{token[:40]}'" if token else "the end of the file"))

    def peek(self, ahead: int = 0) -> str:
        return self.texts[min(self.at + ahead, len(self.texts) - 1)]

    def take(self) -> str:
        token = self.texts[self.at]
        self.at += bool(token)
        return token

    def accept(self, token: str) -> bool:
        found = self.texts[self.at] == token
        self.at += found
        return found

    def expect(self, *tokens: str) -> None:
        for token in tokens:
            if not self.accept(token):
                raise self.unexpected(f"'{token}'")

    @contextmanager
    def nested(self) -> Iterator[None]:
        if self._depth == DEEPEST:
            raise self.error(f"this is nested more than {DEEPEST} deep")
        self._depth += 1
        yield
        self._depth -= 1

    def listed(self, item: Callable[[], Item], close: str) -> list[Item]:
        """Read items up to a closing token. They have commas between them, and perhaps after the last."""
        items = []
        while not self.accept(close):
            items.append(item())
            if self.peek() != close and not self.accept(","):
                raise self.unexpected(f"',' or '{close}'")
        return items

    def at_name(self) -> bool:
        return is_name(self.peek()) or self.peek().startswith('@"')

    def name(self) -> str:
        if not self.at_name():
            raise self.unexpected("a name")
        if not self.peek().startswith('@"'):
            return self.take()
        content = self._unescape()
        if not content or b"\0" in content:
            raise self.error("a name cannot be empty, or hold a zero", self.at - 1)
        return content.decode(errors="surrogateescape")

    def type(self) -> Type:
        if self.peek() not in TYPE_NAMES:
            raise self.unexpected("a type")
        return TYPE_NAMES[self.take()]

    def at_string(self) -> bool:
        return self.peek().startswith('"')

    def string(self) -> bytes:
        if not self.at_string():
            raise self.unexpected("a string")
        return self._unescape()

    def choice(self, what: str, *choices: str) -> str:
        """Read a string that must be one of the choices."""
        text = self.string().decode(errors="replace")
        if text not in choices:
            listed = ", ".join(f'"{choice}"' for choice in choices)
            raise self.error(f'"{text[:40]}" is not {what}: use one of {listed}', self.at - 1)
        return text

    def _unescape(self) -> bytes:
        def byte(escape: re.Match[bytes]) -> bytes:
            value = int(escape[1], 16) if escape[1] else int(escape[2], 8) if escape[2] else _ESCAPES.get(escape[3][0])
            if value is None or value > 255:
                raise self.error(f"unknown escape {escape[0].decode(errors='replace')}", self.at - 1)
            return bytes([value])

        token = self.take()
        return _ESCAPE.sub(byte, token[token.index('"') + 1 : -1].encode(errors="surrogateescape"))

    def number(self) -> int | float:
        token = self.peek()
        if not token[:1].isdigit():
            raise self.unexpected("a number")
        if len(token) > LONGEST_NUMBER:
            raise self.error(f"a number may have at most {LONGEST_NUMBER} characters")
        if re.fullmatch("0[xX][0-9A-Fa-f]+|[0-9]+", token):
            return int(self.take(), 16 if token[1:2] in ("x", "X") else 8 if re.fullmatch("0[0-7]+", token) else 10)
        if re.fullmatch(r"[0-9.]+([eE][-+]?[0-9]+)?", token):
            return float(self.take())
        raise self.error(f"'{token[:40]}' is not a number")
