"""What the fuzzer starts from, and how it judges what a reader does with an input."""

import ast
import re
import signal
import traceback
from pathlib import Path
from typing import NamedTuple

from lowtide.analysis.verifier import verify
from lowtide.driver.compilation import Options, compile_inputs
from lowtide.ir.monitor import Monitor
from lowtide.support.errors import InputError
from lowtide.support.inputs import Input
from tests.toolchain import ROOT

LONGEST = 3000  # bytes


class Language(NamedTuple):
    suffix: str
    sign: str  # what shows that a string in a test is a program


LANGUAGES = {
    "llvm": Language(".ll", r"(?m)^\s*(define|declare|target|[@%!]\S+ =) "),
    "cmm": Language(".cmm", r"(?s)\{.*;.*\}|^#"),
    "stg": Language(".stg", r"(?s) = .*;"),
}


class Fault(NamedTuple):
    kind: str  # the same for faults that have one cause
    report: str


class Hang(BaseException):
    """No `except Exception` in the compiler can swallow it."""


def _give_up(*_: object) -> None:
    raise Hang


def fault_in(language: str, data: bytes, patience: float = 10) -> Fault | None:
    """What a reader accepts must also compile, at -O0 or -O2 by its length. `patience` is processor seconds."""
    source = Input(f"input{LANGUAGES[language].suffix}", data)
    monitor = Monitor(verify=True, after=lambda stage, function: verify(function.body) if stage == "read" else None)
    earlier = signal.signal(signal.SIGPROF, _give_up)
    signal.setitimer(signal.ITIMER_PROF, patience)
    try:
        compile_inputs([source], Options(level=2 * (len(data) % 2)), monitor)
    except InputError as error:
        if error.place is None or error.place.column < 1 or not str(error):
            return _fault("no-place", error)
    except (Exception, Hang) as error:
        cause = error.__cause__ or error
        return _fault(type(cause).__name__, cause)
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, earlier)
    return None


def _fault(what: str, error: BaseException) -> Fault:
    frames = traceback.extract_tb(error.__traceback__)
    last = next((frame for frame in reversed(frames) if "lowtide" in Path(frame.filename).parts), frames[-1])
    return Fault(
        f"{what}-{Path(last.filename).stem}-{last.name.strip('<>')}", "".join(traceback.format_exception(error))
    )


def examples(language: str) -> list[bytes]:
    """The project's own files in the language, whole and by paragraphs, and the programs in its tests."""
    suffix, sign = LANGUAGES[language]
    texts = []
    for folder in ("benchmarks", "examples", "src", "tests"):
        for path in sorted((ROOT / folder).rglob(f"*{suffix}")):
            text = re.sub(r"(?m)^\s*(; |-- |// ).*\n", "", path.read_text())
            texts += [text, *text.split("\n\n")]
    for path in sorted((ROOT / "tests/frontends" / language).glob("*.py")):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Constant) and isinstance(node.value, str) and re.search(sign, node.value):
                texts.append(re.sub(r"\^(?! )", "", node.value))  # the tests mark the place of a mistake so
    encoded = (text.encode(errors="surrogateescape") for text in dict.fromkeys(texts))
    return [data for data in encoded if 0 < len(data) <= LONGEST]
