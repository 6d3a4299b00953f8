"""Nothing outside `targets/` asks which target it has, apart from what describes a host."""

import re

from tests.toolchain import ROOT

SOURCE = ROOT / "src" / "lowtide"
ASKING = re.compile(
    r"""["'](?:x86[-_]64|amd64|aarch64|arm64|sparc)|targets\.(?:x86_64|aarch64|sparcv9|risc)"""
    r"|target\.name (?:[=!]=|in)"
)


def test_no_other_module_names_a_target() -> None:
    may_ask = {SOURCE / "targets", SOURCE / "jit/hosts", SOURCE / "support/host.py"}
    outside = [path for path in SOURCE.rglob("*.py") if may_ask.isdisjoint([path, *path.parents])]
    assert len(outside) > 50
    assert [path.name for path in outside if ASKING.search(path.read_text())] == []
