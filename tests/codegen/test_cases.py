"""Each module in `cases/` checks itself: its `main` returns zero if all is well."""

from pathlib import Path

import pytest

CASES = sorted(Path(__file__).parent.glob("cases/*.ll"))


@pytest.mark.parametrize("case", CASES, ids=lambda path: path.stem)
def test_case(toolchain, level, case):
    assert toolchain.run(toolchain.link(toolchain.compile(case.read_text(), level=level), cxx=True)) == ""
