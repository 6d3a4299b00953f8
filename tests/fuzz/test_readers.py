"""The fuzzer's judge knows each kind of fault, and finds none in a seeded slice of damaged programs."""

import random
from collections.abc import Callable

import pytest

from lowtide.support.errors import InputError
from tests.fuzz import readers
from tests.fuzz.damage import damage
from tests.toolchain import seeds


def crash(*_: object) -> None:
    raise IndexError


def refuse(*_: object) -> None:
    raise InputError("it is wrong somewhere")


def spin(*_: object) -> None:
    while True:
        pass


@pytest.mark.parametrize(("planted", "kind"), [(crash, "IndexError"), (refuse, "no-place"), (spin, "Hang")])
def test_a_planted_fault_is_seen(planted: Callable[..., None], kind: str, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr("lowtide.frontends.stg.reader.parse", planted)
    fault = readers.fault_in("stg", b"main = Nil;", patience=0.2 if planted is spin else 10)
    assert fault is not None and fault.kind.startswith(f"{kind}-") and planted.__name__ in fault.report


@pytest.mark.parametrize("language", readers.LANGUAGES)
def test_damaged_examples(language: str) -> None:
    examples = [data.decode(errors="surrogateescape") for data in readers.examples(language) if data.strip()]
    assert len(examples) > 50
    for seed in seeds(60):
        chance = random.Random(seed)
        data = damage(chance.choice(examples), chance).encode(errors="surrogateescape")
        fault = readers.fault_in(language, data)
        assert fault is None, f"{data!r}\n{fault.report}"
