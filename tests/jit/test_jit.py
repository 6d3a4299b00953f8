"""What `jit` and `compile` take, and what a library offers."""

import copy
import pickle
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import lowtide
from lowtide import cmm, stg
from lowtide.jit import program as implementation
from tests.toolchain import HOST, Toolchain

TWICE = "define i64 @twice(i64 %x) {\n  %y = add i64 %x, %x\n  ret i64 %y\n}\n"


def test_importing_the_package_leaves_the_api_for_later() -> None:
    script = "import sys, lowtide; print(sorted(name for name in sys.modules if name.startswith('lowtide.')))"
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout
    expected = ["jit", "support", *[f"support.{x}" for x in "errors exports gc_pause host locks version".split()]]
    assert printed == f"{[f'lowtide.{name}' for name in expected]}\n"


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
        ("a\0b", {}, "null byte"),
        (b"define", {}, "not bytes"),
        (TWICE, {"level": 3}, "level must be 0, 1 or 2"),
        (TWICE, {"symbols": {"x": "text"}}, "must be an address"),
        (TWICE, {"level": 1.0}, "level must be 0, 1 or 2"),
        (TWICE, {"symbols": {"twice": 5}}, "5 is no address"),
        (TWICE, {"symbols": {"twice": bytearray(8)}}, "a buffer cannot stand for"),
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


def test_a_missing_symbol_is_blamed_on_the_line_that_names_it(tmp_path: Path) -> None:
    text = '; @absent\n@absent.not = global [7 x i8] c"@absent"\n@p = global ptr @absent\n@absent = external global i8'
    for _ in ("compiled", "cached"):
        with pytest.raises(lowtide.Error, match=r"^<string>:3:17: error: nothing defines 'absent'.*\n@p = "):
            lowtide.jit([TWICE, text], cache=tmp_path)
    (tmp_path / "a.stg").write_text("-- absent\nmain () =\n  ccall absent();")
    with pytest.raises(lowtide.Error, match=r"a\.stg:3:9: error: nothing defines 'absent'"):
        lowtide.jit(tmp_path / "a.stg")


def test_a_missing_symbol_of_a_module_is_blamed_on_its_declaration() -> None:
    plain, records, terms = lowtide.Module(), cmm.Module(), stg.Module()
    with plain.define(plain.declare("f", None)), records.define(records.declare("f", None)):
        plain.declare("absent", None)()
        records.foreign("absent", None)()
    terms.value("v", terms.foreign("absent", int)())
    for module in (plain, records, terms):
        with pytest.raises(lowtide.Error, match=rf'^{re.escape(__file__)}:.*nothing defines.*\n.*\("absent", '):
            lowtide.jit(module)


def test_every_kind_of_function_is_a_function() -> None:
    records, terms, n = cmm.Module(), stg.Module(), stg.Var("n")
    with records.define(records.declare("same", lowtide.i64, [lowtide.i64])) as b:
        b.ret(*b.parameters)
    terms.define(terms.declare("next", int, [int]), [n], n + 1)
    terms.value("boxed", stg.lambda_([n], n))
    library = lowtide.jit([TWICE, records, terms, "define i128 @wide(i128 %x) {\n ret i128 %x\n}"])
    functions = [library.twice, library.wide, library.same, library.next]
    for function in [*functions, library.boxed] * 2:  # the first call takes another path
        with pytest.raises(lowtide.Error, match="by position, not by keyword"):
            function(1, self=2)
        assert function(1) in (1, 2)
    for function in functions:
        assert isinstance(function, lowtide.Function) and function is library[function.name]
        assert function.name in function.ir().splitlines()[0] and function.name in function.assembly()
        assert repr(function).startswith(f"<lowtide.Function {function.name}(")
    for attribute in ("address", "ctypes"):
        with pytest.raises(lowtide.Error, match="needs its library's heap"):
            getattr(library.next, attribute)


def test_a_callback_needs_a_declared_type(tmp_path: Path) -> None:
    (path := tmp_path / "a.stg").write_text("export f x:int = ccall ask(x): int;")
    with pytest.raises(lowtide.Error, match="no source declares its type"):
        lowtide.jit(path, symbols={"ask": abs})
    assert lowtide.jit([path, "declare i64 @ask(i64)"], symbols={"ask": abs, "unused": max}).f(-3) == 3


def test_loaded_code_and_types_are_never_duplicated() -> None:
    library = lowtide.jit(TWICE)
    things = [library, library.twice, lowtide.f64, lowtide.Struct("S", x=lowtide.i8)]
    assert copy.deepcopy(things) == things and copy.copy(library) is library
    for thing in things[:2]:
        with pytest.raises(lowtide.Error, match="cannot be pickled"):
            pickle.dumps(thing)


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
