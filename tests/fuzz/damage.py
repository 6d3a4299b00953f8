"""Small changes to a program's text, a word or a line at a time."""

import random
import re

WORD = re.compile(r"[%@!#$]?[-\w.]+|\S")
AWKWARD = """0 -1 1 255 65537 4294967296 99999999999999999999999 0x 0xK 1.0e999 i1 i7 i65 i256 i0 void label half fp128
    x86_fp80 metadata ptr* {} <{}> undef poison null zeroinitializer musttail tailcc volatile atomic byval sret ...
    " "" c"\\00" %0 @0 !0 #0 ! % @ ; : é \0 ² internal available_externally thread_local alwaysinline""".split()


def _kind(word: str) -> str:
    return "type" if re.fullmatch(r"i\d+|ptr|float|double", word) else "0" if word[-1].isdigit() else word[0]


def damage(text: str, chance: random.Random) -> str:
    """Like for like gets furthest: many such files pass the reader and reach the code generator."""
    words, lines = list(WORD.finditer(text)), text.split("\n")
    word, line = chance.choice(words), chance.randrange(len(lines))
    alike = [other[0] for other in chance.choices(words, k=60) if _kind(other[0]) == _kind(word[0])] or [""]
    before, after = text[: word.start()], text[word.end() :]
    match chance.randrange(12):
        case 0:
            return text[: chance.randrange(len(text))]
        case 1:
            return before + after
        case 2:
            return before + chance.choice(words)[0] + after
        case 3 | 4:
            return before + chance.choice(AWKWARD) + after
        case 5:
            return f"{before}{chance.choice(AWKWARD)} {word[0]}{after}"
        case 6:
            del lines[line]
        case 7:
            lines.insert(max(0, line + chance.randint(-6, 6)), lines.pop(line))
        case 8:
            lines.insert(chance.randrange(len(lines)), lines[line])
        case 9:
            return re.sub(rf"(?<![\w.]){re.escape(word[0])}(?![\w.])", lambda _: chance.choice(alike[:1]), text)
        case _:
            return before + chance.choice(alike) + after
    return "\n".join(lines)
