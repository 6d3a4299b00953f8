"""These tests need Wine and mingw-w64, so `make test-windows` runs them and `make test` does not."""

from pathlib import Path

import pytest

from tests.windows.toolchain import WindowsToolchain


@pytest.fixture
def toolchain(tmp_path: Path) -> WindowsToolchain:
    return WindowsToolchain(tmp_path)
