"""These tests run on each target that is built on `lowtide.targets.risc`."""

from pathlib import Path

import pytest

from tests.toolchain import Toolchain


@pytest.fixture(params=["aarch64", "sparc64"])
def toolchain(request: pytest.FixtureRequest, tmp_path: Path) -> Toolchain:
    return Toolchain(request.param, tmp_path)
