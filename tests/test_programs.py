"""The C and C++ programs in `programs/`, which check themselves. clang parses them, and Lowtide does the rest."""

from pathlib import Path

import pytest

from tests.toolchain import FRONT_END_FLAGS, Toolchain

FOLDER = Path(__file__).parent / "programs"
PROGRAMS = sorted(path for path in FOLDER.glob("*.c*") if "library" not in path.name)


def run(toolchain: Toolchain, source: Path, compiled: Path) -> str:
    halves = [toolchain.gcc(source, "-DGCC_HALF")] if "GCC_HALF" in source.read_text() else []
    return toolchain.run(toolchain.link(compiled, *halves, cxx=source.suffix == ".cpp"))


@pytest.mark.parametrize("source", PROGRAMS, ids=lambda path: path.stem)
def test_program(toolchain: Toolchain, level: int, source: Path) -> None:
    assert run(toolchain, source, toolchain.compile_source(source, level, "-w")) == "ok\n"


@pytest.mark.parametrize("source", PROGRAMS, ids=lambda path: path.stem)
def test_through_the_gnu_assembler(toolchain: Toolchain, source: Path) -> None:
    assembly = toolchain.translate(toolchain.clang(source, *FRONT_END_FLAGS[2], "-g", "-w"), emit="asm")
    assert run(toolchain, source, toolchain.gcc(toolchain.file(".s", assembly))) == "ok\n"


def test_shared_library_and_thread_local_storage(toolchain: Toolchain, level: int) -> None:
    library = toolchain.link(toolchain.compile_source(FOLDER / "library.c", level, "-fPIC"), "-shared", suffix=".so")
    program = toolchain.link(toolchain.compile_source(FOLDER / "uses_library.c", level), library)
    assert toolchain.run(program) == "ok\n"


def test_thread_local_storage_survives_the_linkers_relaxation(toolchain: Toolchain) -> None:
    """In an executable the linker rewrites a library's accesses, which it must first recognise."""
    library = toolchain.compile_source(FOLDER / "library.c", 2, "-fPIC", "-Dhidden(...)=renamed(__VA_ARGS__)")
    program = toolchain.link(toolchain.compile_source(FOLDER / "uses_library.c", 2), library)
    assert toolchain.run(program) == "ok\n"


def test_the_fortified_longjmp(toolchain: Toolchain) -> None:
    source = FOLDER / "setjmp.c"
    assert run(toolchain, source, toolchain.compile_source(source, 2, "-D_FORTIFY_SOURCE=2")) == "ok\n"
