"""GHC as the oracle for what Cmm means, and its runtime as a sample of what people write."""

import shutil
import tarfile
import tempfile
from pathlib import Path

import pytest

from benchmarks.programs import CACHE, debian_archive
from lowtide.cli.main import main
from tests.toolchain import HOST, run_tool

pytestmark = pytest.mark.skipif(HOST != "x86_64", reason="Lowtide knows GHC's registers only on x86-64")

HERE = Path(__file__).parent
RUNTIME = "Apply Compact Exception HeapStackCheck PrimOps StgMiscClosures StgStartup StgStdThunks Updates".split()


@pytest.fixture(scope="module")
def headers() -> str:
    return f"-I{run_tool('ghc', '--print-libdir').strip()}/include"


@pytest.fixture(scope="module")
def runtime_sources() -> Path:
    home = CACHE / "runtime-of-ghc"
    if not home.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with tarfile.open(debian_archive("ghc"), "r|*") as archive, tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            for member in archive:
                path = Path(scratch, *Path(member.name).parts[1:])
                if path.is_relative_to(Path(scratch, "rts")) and member.isfile() and path.suffix in (".cmm", ".h"):
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_bytes(archive.extractfile(member).read())
            Path(scratch, "rts").rename(home)
    return home


def test_both_compilers_give_the_same_results(headers: str, tmp_path: Path) -> None:
    source = Path(shutil.copy(HERE / "primitives.cmm", tmp_path))
    ghc = ["ghc", "-v0", "-outputdir", tmp_path]
    run_tool(*ghc, "-c", source, "-o", tmp_path / "theirs.o")
    run_tool(*ghc, "-c", HERE / "Primitives.hs")
    for line in [f"{source} -o ours.o", f"{source} -O0 -o plain.o", f"{source} --emit cmm -o printed.cmm"]:
        assert main(f"compile --verify {headers} {line.replace('-o ', f'-o {tmp_path}/')}".split()) == 0
    assert main(f"compile --verify {tmp_path}/printed.cmm -o {tmp_path}/printed.o".split()) == 0
    outputs = []
    for name in ("theirs", "ours", "plain", "printed"):
        run_tool(*ghc, tmp_path / "Main.o", tmp_path / f"{name}.o", "-o", tmp_path / name)
        outputs.append(run_tool(tmp_path / name).splitlines())
    assert outputs[0][5:7] == ["6765", "20000100005"] and outputs[1:] == [outputs[0]] * 3


def test_each_file_of_the_runtime_compiles(headers: str, runtime_sources: Path, tmp_path: Path) -> None:
    assert sorted(path.stem for path in runtime_sources.glob("*.cmm")) == RUNTIME
    for name in RUNTIME:
        assert main(f"compile -j1 {headers} {runtime_sources}/{name}.cmm -o {tmp_path}/{name}.o".split()) == 0
