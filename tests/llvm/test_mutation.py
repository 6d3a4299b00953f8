"""Damaged files are compiled or refused with a place: never a traceback, an internal error or a hang.

Set LOWTIDE_MUTATIONS for a longer run.
"""

import os
import random
import re
import time

import pytest

from lowtide.errors import InputError
from tests.llvm.oracle import SAMPLES
from tests.toolchain import Toolchain

MUTATIONS = int(os.environ.get("LOWTIDE_MUTATIONS", "2000"))
SEEDS = range(4)
PATIENCE = 5  # seconds of processor time for one small file

_WORD = re.compile(r"[%@!#$]?[-\w.]+|\S")
_AWKWARD = """0 -1 1 255 65537 4294967296 99999999999999999999999 0x 0xK 1.0e999 i1 i7 i65 i256 i0 void label half fp128
    x86_fp80 metadata ptr* {} <{}> undef poison null zeroinitializer musttail tailcc volatile atomic byval sret ...
    " "" c"\\00" %0 @0 !0 #0 ! % @ ; : é \0 ² internal available_externally thread_local alwaysinline""".split()


def _kind(word: str) -> str:
    return "type" if re.fullmatch(r"i\d+|ptr|float|double", word) else "0" if word[-1].isdigit() else word[0]


def damage(text: str, chance: random.Random) -> str:
    """Like for like gets furthest: many such files pass the reader and reach the code generator."""
    words, lines = list(_WORD.finditer(text)), text.split("\n")
    word, line = chance.choice(words), chance.randrange(len(lines))
    alike = [other[0] for other in chance.sample(words, 60) if _kind(other[0]) == _kind(word[0])] or [""]
    before, after = text[: word.start()], text[word.end() :]
    match chance.randrange(12):
        case 0:
            return text[: chance.randrange(len(text))]
        case 1:
            return before + after
        case 2:
            return before + chance.choice(words)[0] + after
        case 3 | 4:
            return before + chance.choice(_AWKWARD) + after
        case 5:
            return f"{before}{chance.choice(_AWKWARD)} {word[0]}{after}"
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


def small_modules() -> list[str]:
    """The sample with one of its functions at a time, and the others only declared, so that each is quick."""
    text = (SAMPLES / "features.ll").read_text()
    needed = ("@start(", "@dispatch(", "@shared(")
    definitions = [m[0] for m in re.finditer(r"^define .*?^}", text, re.S | re.M)]
    optional = [d for d in definitions if not any(name in d.partition("\n")[0] for name in needed)]
    modules = []
    for kept in optional:
        module = text
        for other in optional:
            header = other[: other.index("\n")].replace("define", "declare").replace(" internal", "")
            module = module if other is kept else module.replace(other, re.sub(r" (#0 .*)?\{$", "", header))
        modules.append(module)
    return modules


@pytest.mark.parametrize("seed", SEEDS)
def test_damaged_files(host: Toolchain, seed: int) -> None:
    chance, modules, accepted = random.Random(seed), small_modules(), 0
    for _ in range(MUTATIONS // len(SEEDS)):
        text, start = damage(chance.choice(modules), chance), time.process_time()
        try:
            host.translate(text, level=chance.choice([0, 2]), emit=chance.choice(["obj", "obj", "llvm"]))
            accepted += 1
        except InputError as error:
            assert error.place is not None and str(error), host.file(".ll", text)
        except Exception as fault:
            raise AssertionError(f"a fault on {host.file('.ll', text)}") from fault
        assert time.process_time() - start < PATIENCE, host.file(".ll", text)
    assert accepted, "nothing got past the reader"
