"""`lowtide-cc` under Debian's own make, Ninja, ccache and distcc, set up as docs/cc.md says."""

import os
import shutil
import socket
import stat
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import pytest

from lowtide.support.version import PRODUCER
from tests.toolchain import ROOT, run_tool

SOURCES = {
    "main.c": '#include <stdio.h>\n#include "answer.h"\nint main(void) { printf("%d\\n", answer() + EXTRA); }\n',
    "answer.c": "int answer(void) { return 42; }\n",
    "answer.h": "#define EXTRA 0\nint answer(void);\n",
    "Makefile": "CFLAGS = -O2 -MMD\nmain: main.o answer.o\n-include main.d\n",
}
NINJA = """\
rule cc
  command = lowtide-cc -O2 -MD -MF $out.d -c $in -o $out
  depfile = $out.d
  deps = gcc
rule link
  command = lowtide-cc $in -o $out
build main.o: cc main.c
build answer.o: cc answer.c
build main: link main.o answer.o
"""


@pytest.fixture(scope="module")
def installed() -> Iterator[Path]:
    """A folder with the command in it, which any user can run: distccd gives up root before it compiles."""
    with tempfile.TemporaryDirectory() as name:
        folder, script = Path(name), Path(name, "lowtide-cc")
        shutil.copytree(ROOT / "src/lowtide", folder / "lowtide")
        python = Path(sys.executable).resolve()
        if os.geteuid() == 0 and not all(parent.stat().st_mode & stat.S_IXOTH for parent in python.parents):
            python = Path("/usr/bin/python3")
        script.write_text(f"#!{python}\nfrom lowtide.cli.cc import main_c\nraise SystemExit(main_c())\n")
        for path in (folder, script):
            path.chmod(0o755)
        yield folder


@pytest.fixture(autouse=True)
def project(installed: Path, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith(("MAKEFLAGS", "CCACHE_", "DISTCC_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PATH", str(installed), prepend=os.pathsep)
    monkeypatch.setenv("LOWTIDE_CLANG", "clang-19")
    for name, text in SOURCES.items():
        Path(name).write_text(text)


@pytest.fixture
def server(installed: Path, tmp_path: Path, project: None) -> Iterator[str]:
    """The address of a distccd of our own, on the loopback interface, that runs nothing but Lowtide."""
    commands = installed / "commands"
    commands.write_text(f"{installed}/lowtide-cc\n")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    flags = f"--daemon --no-detach --listen 127.0.0.1 --allow 127.0.0.1 --port {port} --jobs 2 --log-stderr"
    log = tmp_path / "distccd.log"
    with log.open("w") as stream:
        environment = os.environ | {"DISTCC_CMDLIST": str(commands), "TMPDIR": "/tmp"}
        daemon = subprocess.Popen(["distccd", *flags.split(), "--verbose"], env=environment, stderr=stream)
    try:
        while "up to 2 children" not in log.read_text():
            assert daemon.poll() is None, log.read_text()
            time.sleep(0.02)
        yield f"127.0.0.1:{port}"
    finally:
        daemon.terminate()
        daemon.wait()


def check_program(expected: str) -> None:
    assert run_tool("./main") == expected
    assert all(PRODUCER.encode() in Path(name).read_bytes() for name in ("main.o", "answer.o"))


def change_the_header() -> None:
    Path("answer.h").write_text(SOURCES["answer.h"].replace("EXTRA 0", "EXTRA 1"))
    os.utime("main.o", (0, 1))


def test_ninja() -> None:
    Path("build.ninja").write_text(NINJA)
    run_tool("ninja")
    check_program("42\n")
    assert "answer.h" in run_tool("ninja", "-t", "deps", "main.o")
    assert "no work to do" in run_tool("ninja")


def test_ccache_under_parallel_make(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("CCACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("CCACHE_COMPILERTYPE", "clang")
    monkeypatch.setenv("CCACHE_COMPILERCHECK", "%compiler% --version")

    def hits_and_misses(*flags: str) -> tuple[int, int]:
        run_tool("ccache", "--zero-stats")
        run_tool("make", "-j2", "CC=ccache lowtide-cc", *flags)
        counts = {name: int(n) for name, n in map(str.split, run_tool("ccache", "--print-stats").splitlines())}
        return counts["direct_cache_hit"] + counts["preprocessed_cache_hit"], counts["cache_miss"]

    assert hits_and_misses() == (0, 2)
    assert hits_and_misses("--always-make") == (2, 0)
    check_program("42\n")
    change_the_header()
    assert hits_and_misses() == (0, 1)
    check_program("43\n")


def test_distcc_under_parallel_make(server: str, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("DISTCC_HOSTS", f"{server}/2")
    monkeypatch.setenv("DISTCC_DIR", str(tmp_path))
    monkeypatch.setenv("DISTCC_FALLBACK", "0")
    run_tool("make", "-j2", "CC=distcc lowtide-cc")
    check_program("42\n")
    assert "answer.h" in Path("main.d").read_text()
    assert (tmp_path / "distccd.log").read_text().count("compile from ") == 2
