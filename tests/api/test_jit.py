"""What `jit` and `compile` take, and what a library offers."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import lowtide
from lowtide.api import library as implementation
from tests.toolchain import HOST, Toolchain

TWICE = "define i64 @twice(i64 %x) {\n  %y = add i64 %x, %x\n  ret i64 %y\n}\n"


def test_importing_the_package_leaves_the_api_for_later() -> None:
    script = "import sys, lowtide; print(sorted(name for name in sys.modules if name.startswith('lowtide.')))"
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout
    assert printed == "['lowtide.collector', 'lowtide.errors', 'lowtide.exports', 'lowtide.version']\n"


def test_every_public_name_exists() -> None:
    assert all(hasattr(lowtide, name) for name in lowtide.__all__)
    assert not hasattr(lowtide, "Record")


def test_text_and_paths_are_sources(tmp_path: Path) -> None:
    path = tmp_path / "twice.ll"
    path.write_text(TWICE)
    assert [lowtide.jit(source).twice(21) for source in (TWICE, path, str(path), [path])] == [42] * 4


def test_llvmlite_modules_are_sources() -> None:
    ir, binding = pytest.importorskip("llvmlite.ir"), pytest.importorskip("llvmlite.binding")
    module, double = ir.Module(), ir.DoubleType()
    function = ir.Function(module, ir.FunctionType(double, [double]), "square")
    builder = ir.IRBuilder(function.append_basic_block())
    builder.ret(builder.fmul(function.args[0], function.args[0]))
    assert lowtide.jit(module).square(1.5) == lowtide.jit(binding.parse_assembly(str(module))).square(1.5) == 2.25


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("absent.ll", {}, "cannot read absent.ll"),
        (b"define", {}, "not bytes"),
        (TWICE, {"level": 3}, "level must be 0, 1 or 2"),
        (TWICE, {"symbols": {"x": "text"}}, "must be an address"),
        (TWICE, {"symbols": [abs]}, "must be a dict"),
        (TWICE, {"cache": True}, "`cache` must be a name or a path"),
        (TWICE, {"libraries": [1]}, "a library must be a name or a path"),
        (TWICE.replace("add", "ad"), {}, "<string>:2:8: error"),
        ('target triple = "riscv64-linux-gnu"\n', {}, "not supported"),
    ],
)
def test_bad_input_raises_lowtides_error(source: object, options: dict, message: str) -> None:
    with pytest.raises(lowtide.Error, match=message):
        lowtide.jit(source, **options)


def test_a_misspelt_name_gets_a_suggestion() -> None:
    library = lowtide.jit(TWICE)
    with pytest.raises(lowtide.Error, match="did you mean 'twice'"):
        library.twcie(1)
    assert not hasattr(library, "thrice")
    assert library["twice"] is library.twice
    assert ("twice" in library, dir(library), list(library)) == (True, ["twice"], ["twice"])


def test_a_function_shows_its_own_code() -> None:
    twice = lowtide.jit(TWICE + TWICE.replace("twice", "other")).twice
    assert twice.ir().startswith("define") and twice.assembly().startswith("twice:\n")
    assert "other" not in twice.ir() + twice.assembly()
    assert repr(twice.assembly()) == twice.assembly()
    assert twice.assembly()._repr_html_().startswith("<pre>twice:")


def test_compile_gives_an_object_for_any_target(toolchain: Toolchain) -> None:
    path = toolchain.file(".o")
    assert lowtide.compile(TWICE, output=path, target=toolchain.target) == path.read_bytes()
    main = toolchain.file(".c", "long twice(long); int main(void) { return twice(4) - 8; }")
    toolchain.run(toolchain.link(path, main))
    assert b"twice:" in lowtide.compile(TWICE, target=toolchain.target, emit="asm")
    if toolchain.target != HOST:
        with pytest.raises(lowtide.Error, match=f"is for {toolchain.target}"):
            lowtide.jit(f'target triple = "{toolchain.triple}"\n{TWICE}')


def test_a_failed_compile_harms_no_file(tmp_path: Path) -> None:
    path = tmp_path / "twice.ll"
    path.write_text(TWICE)
    for source, output in [("define oops\n", path), (path, path), (path, tmp_path / "absent" / "out.o")]:
        with pytest.raises(lowtide.Error):
            lowtide.compile(source, output=output)
    assert [file.read_text() for file in tmp_path.iterdir()] == [TWICE]


def test_a_cached_module_is_not_compiled_again(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    lowtide.jit(TWICE, cache=tmp_path)
    lowtide.jit(TWICE, cache=tmp_path, level=0)
    assert len(list(tmp_path.iterdir())) == 2
    monkeypatch.delattr(implementation, "compile_inputs")
    assert lowtide.jit(TWICE, cache=tmp_path).twice(2) == 4


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-9], lambda data: data[:-1] + b"?"])
def test_a_damaged_cache_entry_is_replaced(tmp_path: Path, damage) -> None:
    lowtide.jit(TWICE, cache=tmp_path)
    [entry] = tmp_path.iterdir()
    sound = entry.read_bytes()
    entry.write_bytes(damage(sound))
    assert lowtide.jit(TWICE, cache=tmp_path).twice(2) == 4
    assert entry.read_bytes() == sound


def test_writers_share_a_cache(tmp_path: Path) -> None:
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(lambda _: lowtide.jit(TWICE, cache=tmp_path / "new").twice(2), range(16))) == {4}
    [entry] = (tmp_path / "new").iterdir()
    assert lowtide.jit(TWICE, cache=entry).twice(2) == 4  # a cache that cannot be written
