"""A test that takes `toolchain` runs for each target, and one that takes `level` for each optimisation level."""

import signal
from pathlib import Path

import pytest

from lowtide.support.host import SYSTEM
from lowtide.support.version import is_compiled
from lowtide.targets import NAMES

pytest.register_assert_rewrite("tests.toolchain")

from tests.toolchain import HOST, Toolchain  # noqa: E402


def pytest_configure(config: pytest.Config) -> None:
    """A shell's background job ignores SIGINT, and so would the commands that tests interrupt."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    config.addinivalue_line("markers", "linux: it needs Linux's own calls, files or tools")


def pytest_runtest_setup(item: pytest.Function) -> None:
    needs_tools = not {"toolchain", "host"}.isdisjoint(item.fixturenames)
    if SYSTEM != "linux" and (needs_tools or item.get_closest_marker("linux")):
        pytest.skip("needs Linux")


@pytest.fixture(params=NAMES)
def toolchain(request: pytest.FixtureRequest, tmp_path: Path) -> Toolchain:
    return Toolchain(request.param, tmp_path)


@pytest.fixture
def host(tmp_path: Path) -> Toolchain:
    """For what does not depend on the target."""
    return Toolchain(HOST, tmp_path)


@pytest.fixture(params=[0, 1, 2], ids="O{}".format)
def level(request: pytest.FixtureRequest) -> int:
    return request.param


@pytest.fixture
def interpreted() -> None:
    """For a test that replaces a name in the compiler, which compiled code would not notice."""
    if is_compiled():
        pytest.skip("needs the pure Python build")
