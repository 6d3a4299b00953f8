"""The files in `passes/`, which have their expectations in comments beside the code.

    ; passes: promote, hoist        at the top: the only passes to run for the checks of the text
    ; has: PATTERN                  the next function's body matches this regular expression afterwards
    ; lacks: PATTERN                or does not
    ; loop lacks: PATTERN           or none of the blocks that jump to themselves does, and there is one
    ; run: (i32 1, i32 2) == 3      a call of that function, and the integer that it gives

Each file runs after just its own passes, and also at each level.
"""

import re
from collections.abc import Iterator
from pathlib import Path

import pytest

from lowtide.opt.pipeline import PASSES
from tests.expectations import PASS_FILES, directives, with_main
from tests.toolchain import Toolchain

pytestmark = pytest.mark.parametrize("path", PASS_FILES, ids=lambda path: path.stem)


@pytest.fixture
def only_its_passes(path: Path) -> Iterator[None]:
    names = re.search(r"(?m)^; passes: (.*)", path.read_text())[1].split(", ")
    whole_table, by_name = list(PASSES), {pass_.name: pass_ for pass_ in PASSES}
    PASSES[:] = [by_name[name] for name in names]
    yield
    PASSES[:] = whole_table


@pytest.mark.usefixtures("only_its_passes")
def test_effect_of_the_passes(host: Toolchain, path: Path) -> None:
    output = host.translate(path.read_text(), emit="llvm").decode()
    for function, _, kind, pattern in directives(path.read_text(), "has|lacks|loop lacks"):
        text = re.search(rf"(?ms)^define [^\n]*{function}\([^\n]*\n(.*?)^}}", output)[1]
        if kind == "loop lacks":
            blocks = re.findall(r"(?m)^(\w+):\n((?:  .*\n)+)", text)
            loops = [body for label, body in blocks if re.search(rf"label %{label}\b", body)]
            assert loops and not re.search(pattern, "".join(loops)), f"{function} {kind}: {pattern}\n{text}"
        else:
            assert bool(re.search(pattern, text)) == (kind == "has"), f"{function} {kind}: {pattern}\n{text}"
    program, expected = with_main(path.read_text())
    assert host.execute(program) == expected


def test_at_each_level(toolchain: Toolchain, level: int, path: Path) -> None:
    program, expected = with_main(path.read_text())
    assert toolchain.execute(program, level=level) == expected
