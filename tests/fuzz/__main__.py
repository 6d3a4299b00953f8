"""Fuzz a reader, guided by coverage. Anything but success or an error with a place is a fault, and so is a hang.

The search goes on after a fault, and keeps the shortest input of each kind. A later run takes up the same corpus.
"""

import argparse
import hashlib
import importlib
import os
import pickle
import pkgutil
import random
import resource
import sys
import time
from pathlib import Path

import atheris

from tests.fuzz.damage import AWKWARD, WORD, damage

MOST_MEMORY = 4 << 30


class Search:
    def __init__(self, language: str, folder: Path, seconds: int) -> None:
        self.language = language
        self.folder = folder
        self.seconds = seconds
        self.deadline = time.monotonic() + seconds
        self.examples = readers.examples(language)
        words = {word for data in self.examples for word in WORD.findall(data.decode(errors="ignore"))}
        self.words = [*sorted(words), *AWKWARD]
        self.runs = 0
        self.faults: dict[str, int] = {}  # the length of the shortest input of each kind

    def run(self) -> None:
        corpus = self.folder / "corpus"
        corpus.mkdir(parents=True, exist_ok=True)
        for data in self.examples:
            (corpus / hashlib.sha1(data).hexdigest()).write_bytes(data)
        flags = [f"-max_len={readers.LONGEST}", "-timeout=120", "-rss_limit_mb=0", f"-artifact_prefix={self.folder}/"]
        atheris.Setup([sys.argv[0], str(corpus), *flags], self.try_input, custom_mutator=self.mutate)
        atheris.Fuzz()

    def try_input(self, data: bytes) -> None:
        self.runs += 1
        fault = readers.fault_in(self.language, data)
        if fault is not None and len(data) < self.faults.get(fault.kind, sys.maxsize):
            self.faults[fault.kind] = len(data)
            (self.folder / f"{fault.kind}{readers.LANGUAGES[self.language].suffix}").write_bytes(data)
            (self.folder / f"{fault.kind}.txt").write_text(fault.report, errors="backslashreplace")
        if time.monotonic() > self.deadline:
            self.finish()

    def finish(self) -> None:
        print(f"{self.runs} inputs in {self.seconds} s, and {len(self.faults)} kinds of fault")
        for kind in self.faults:
            print(self.folder / f"{kind}.txt")
        sys.stdout.flush()
        os._exit(bool(self.faults))  # libFuzzer never returns, and takes an ordinary exit for a crash

    def mutate(self, data: bytes, longest: int, seed: int) -> bytes:
        """Most changes of bytes stop at the tokeniser, so most of these are of words and lines."""
        chance, text = random.Random(seed), data.decode(errors="surrogateescape")
        words, way = list(WORD.finditer(text)), chance.randrange(10)
        if way < 2 or not words:
            return atheris.Mutate(data, longest)
        word = chance.choice(words)
        if way < 4:
            text = f"{text[: word.start()]}{chance.choice(self.words)} {text[chance.choice(word.span()) :]}"
        elif way == 4:
            line = chance.choice(chance.choice(self.examples).decode(errors="surrogateescape").splitlines())
            start = text.rfind("\n", 0, word.start()) + 1
            text = f"{text[:start]}{line}\n{text[start:]}"
        else:
            text = damage(text, chance)
        return text.encode(errors="surrogateescape")[:longest]


def parse_the_prelude_once() -> None:
    """Or that would be most of the work for each STG program."""
    from lowtide.frontends.stg import reader

    parse, saved = reader.parse, {}

    def parse_or_copy(text: str, file: str) -> object:
        if file != "<prelude>":
            return parse(text, file)
        if file not in saved:
            saved[file] = pickle.dumps(parse(text, file))
        return pickle.loads(saved[file])

    reader.parse = parse_or_copy


def instrument(package: str) -> None:
    with atheris.instrument_imports(include=[package]):
        for module in pkgutil.iter_modules(importlib.import_module(package).__path__, f"{package}."):
            importlib.import_module(module.name)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m tests.fuzz", description=__doc__)
    parser.add_argument("language", choices=["llvm", "cmm", "stg"])
    parser.add_argument("--seconds", type=int, default=240, help="how long to search (default: %(default)s)")
    parser.add_argument("--folder", type=Path, default="build/fuzz", help="for the corpus and the faults")
    options = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_DATA, (MOST_MEMORY, MOST_MEMORY))
    instrument(f"lowtide.{options.language}")
    from tests.fuzz import readers  # only now, since it imports the compiler

    if options.language == "stg":
        parse_the_prelude_once()
    Search(options.language, options.folder / options.language, options.seconds).run()
