"""The programs. Their sources come from Debian's packages, and are kept in a cache outside the checkout."""

import os
import re
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from benchmarks.measuring import run

CLANG = ["clang-19", "-w", "-fPIE", "-O2"]
WORKLOADS = Path(__file__).parent / "workloads"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "lowtide-benchmarks"


@dataclass(frozen=True)
class Program:
    workload: str  # a file that includes the program's sources, and gives it work
    find_sources: Callable[[], Path] = lambda: WORKLOADS
    script: str | None = None

    def emit_ir(self, folder: Path) -> Path:
        """IR that no pass of LLVM's has touched."""
        ir, flags = folder / "program.ll", ["-Xclang", "-disable-llvm-passes", "-S", "-emit-llvm"]
        run(*CLANG, *flags, f"-I{self.find_sources()}", f"-I{WORKLOADS}", WORKLOADS / self.workload, "-o", ir)
        return ir

    def link(self, compiled: Path) -> list[Path]:
        """Gives the command that runs the workload."""
        executable = compiled.with_suffix("")
        run("cc" if self.workload.endswith(".c") else "c++", compiled, "-o", executable, "-lm", "-pthread")
        return [executable, WORKLOADS / self.script] if self.script else [executable]


def _quietly(*command: str, cwd: Path) -> None:
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{' '.join(command)} failed:\n{done.stderr[-2000:]}")


def _fetch_source(package: str, *flags: str) -> None:
    """From the system's mirrors, without root and without changing apt's settings."""
    parts, lists = CACHE / "apt/parts", CACHE / "apt/lists"
    settings = [f"Dir::Etc::SourceParts={parts}", f"Dir::Etc::SourceList={os.devnull}", f"Dir::State::Lists={lists}"]
    settings += ["Dir::Cache::pkgcache=", "Dir::Cache::srcpkgcache="]
    apt = ["apt-get", *(f"--option={setting}" for setting in settings)]
    parts.mkdir(parents=True, exist_ok=True)
    (lists / "partial").mkdir(parents=True, exist_ok=True)
    for path in (Path("/etc/apt/sources.list"), Path("/etc/apt/sources.list.d/debian.sources")):
        if path.exists():
            (parts / path.name).write_text(re.sub(r"(?m)^(Types: |)deb(?=\s)", r"\1deb-src", path.read_text()))
    _quietly(*apt, "update", cwd=CACHE)
    _quietly(*apt, "source", *flags, package, cwd=CACHE)


def debian_source(package: str) -> Path:
    """A source package, unpacked."""
    if not list(CACHE.glob(f"{package}-*/")):
        _fetch_source(package)
    return next(CACHE.glob(f"{package}-*/"))


def debian_archive(package: str) -> Path:
    """The upstream archive of a source package, for when only a few of its files are wanted."""
    pattern = f"{package}_*.orig.tar.?z"
    if not list(CACHE.glob(pattern)):
        _fetch_source(package, "--download-only")
    return next(CACHE.glob(pattern))


def sqlite_amalgamation() -> Path:
    tree = debian_source("sqlite3")
    if not (tree / "sqlite3.c").exists():
        _quietly("./configure", "--disable-tcl", cwd=tree)
        _quietly("make", "sqlite3.c", cwd=tree)
    return tree


PROGRAMS = {
    "lua": Program("lua_all.c", lambda: debian_source("lua5.4") / "src", "mix.lua"),
    "sqlite": Program("sqlite_queries.c", sqlite_amalgamation),
    "duktape": Program("duktape_eval.c", lambda: Path("/usr/share/duktape"), "mix.js"),
    "bzip2": Program("bzip2_roundtrip.c", lambda: debian_source("bzip2")),
    "lz4": Program("lz4_roundtrip.c", lambda: debian_source("lz4") / "lib"),
    "image": Program("image_roundtrip.c"),
    "json": Program("json_roundtrip.cpp"),
    "numeric": Program("numeric.c"),
}
