"""Damaged files are compiled or refused with a place: never a traceback, an internal error or a hang.

Set LOWTIDE_MUTATIONS for a longer run.
"""

import os
import random
import re
import time

import pytest

from lowtide.support.errors import InputError
from tests.frontends.llvm.oracle import SAMPLES
from tests.fuzz.damage import damage
from tests.toolchain import Toolchain

MUTATIONS = int(os.environ.get("LOWTIDE_MUTATIONS", "2000"))
SEEDS = range(4)
PATIENCE = 5  # seconds of processor time for one small file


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
