"""How names, shapes and literals are written in STG's text, and what symbols its names have."""

import math
import re
import sys
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Final

from lowtide.frontends.stg.syntax import Literal, Rep, Shape

KEYWORDS: Final = frozenset("module import export data let join and in eval do case of unreachable ccall cmm".split())
DEFAULT_MODULE: Final = "Main"
ENTRY: Final = "main"

SYMBOL: Final = re.compile(r"[A-Za-z_][A-Za-z0-9_.$]*")

POINTER: Final[Shape] = (Rep.LIFTED,)
INTEGER_BITS: Final = {Rep.WORD: 64, Rep.BITS8: 8, Rep.BITS16: 16, Rep.BITS32: 32}
ESCAPES: Final = {"n": "\n", "r": "\r", "t": "\t", "0": "\0", "\\": "\\", '"': '"', "'": "'"}
_ESCAPED: Final = {character: f"\\{letter}" for letter, character in ESCAPES.items() if letter != "'"}
_MANGLED: Final = {"z": "zz", "Z": "ZZ", "_": "zu", "'": "zq", ".": "zi", "-": "zm", "#": "zh"}
_DEMANGLED: Final = {code: character for character, code in _MANGLED.items()}


def continues_name(character: str) -> bool:
    return character == "'" or f"_{character}".isidentifier()


def is_name(text: str) -> bool:
    """Whether some text is a name: an identifier of Python's, which may also have primes."""
    return (text[:1] + text[1:].replace("'", "")).isidentifier()


def names_constructor(name: str) -> bool:
    return name[:1].istitle()


def mangle(name: str) -> str:
    """Spell a name in letters and digits that no other name gives, after GHC's Z-encoding."""
    return re.sub(r"^[0-9]|[^A-Ya-y0-9]", lambda match: _MANGLED.get(match[0]) or f"z{ord(match[0]):02x}U", name)


def demangle(text: str) -> str:
    """The name that `mangle` turns into some text."""

    def character(match: re.Match[str]) -> str:
        code = int(match[1] or "-1", 16)
        return chr(code) if 0 <= code <= sys.maxunicode else _DEMANGLED.get(match[0], match[0])

    return re.sub(r"z([0-9a-f]+)U|z.|ZZ", character, text)


def default_symbol(module: str, name: str) -> str:
    return ENTRY if name == ENTRY else f"{mangle(module)}_{mangle(name)}"


def suggestion(name: str, known: Iterable[str]) -> str:
    """A hint for the end of a message, if the name looks like a slip for a known one."""
    return "".join(f": did you mean `{other}`?" for other in get_close_matches(name[:100], list(known), 1, 0.7))


def spell_shape(shape: Shape) -> str:
    return shape[0].value if len(shape) == 1 else f"({', '.join(rep.value for rep in shape)})"


def spell_string(content: bytes | str) -> str:
    def spell(character: str) -> str:
        if character.isprintable() or character in _ESCAPED:
            return _ESCAPED.get(character, character)
        return "".join(f"\\x{byte:02x}" for byte in character.encode(errors="surrogateescape"))

    text = content.decode(errors="surrogateescape") if isinstance(content, bytes) else content
    return f'"{"".join(map(spell, text))}"'


def spell_label(label: str) -> str:
    return label if label.isascii() and label.isidentifier() and label not in KEYWORDS else spell_string(label)


def spell_literal(literal: Literal) -> str:
    value = literal.value
    if isinstance(value, bytes):
        text = spell_string(value)
    elif isinstance(value, str):
        text = f"&{spell_label(value)}"
    elif literal.rep in (Rep.FLOAT, Rep.DOUBLE):
        text = repr(float(value)) if math.isfinite(value) else f"{value:+}"
    else:
        text = str(value)
    return text if literal.rep in (Rep.WORD, Rep.DOUBLE) else f"{text}:{literal.rep.value}"
