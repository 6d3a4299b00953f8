"""Output depends on the input and the options alone, and a compile leaves nothing behind."""

import gc
import os
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from lowtide.driver.compilation import Options, compile_inputs
from lowtide.support.errors import InputError
from lowtide.support.inputs import Input
from tests.expectations import PASS_FILES
from tests.toolchain import FRONT_END_FLAGS, ROOT, Toolchain, run_tool


@pytest.mark.parametrize("name", ["pressure.c", "exceptions.cpp"])
def test_output_is_the_same_for_any_hash_seed(toolchain: Toolchain, name: str) -> None:
    source = toolchain.file(".ll", toolchain.clang(ROOT / "tests/programs" / name, *FRONT_END_FLAGS[2], "-g"))
    outputs = set()
    for seed, allocator in (("1", "pymalloc"), ("2", "malloc")):  # the allocator changes the hashes of nodes
        output, settings = toolchain.file(".o"), {"PYTHONHASHSEED": seed, "PYTHONMALLOC": allocator}
        run_tool(sys.executable, "-m", "lowtide", "compile", source, "-o", output, env=os.environ | settings)
        outputs.add(output.read_bytes())
    assert len(outputs) == 1


def test_modules_compile_at_once_in_threads(host: Toolchain) -> None:
    texts = [path.read_text() for path in PASS_FILES]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(host.translate, texts))
    assert together == list(map(host.translate, texts))
    assert gc.isenabled()


def test_the_collector_is_restored_after_an_error(host: Toolchain) -> None:
    with pytest.raises(InputError):
        host.translate("nonsense")
    assert gc.isenabled()


@pytest.mark.parametrize("triple", ["mips-unknown-linux-gnu", "x86_64-apple-darwin", "aarch64-pc-windows-msvc"])
def test_a_foreign_triple_is_refused(host: Toolchain, triple: str) -> None:
    with pytest.raises(InputError, match=f"'{triple}' is not supported"):
        host.translate(f'target triple = "{triple}"')


def test_a_suffix_in_capitals_is_named():
    with pytest.raises(InputError, match="the suffix of MAIN.STG chooses its language, and must be in lower case"):
        compile_inputs([Input("MAIN.STG", "main = 1;")], Options())


def test_a_first_use_leaves_the_cyclic_collector_as_it_was() -> None:
    script = (
        "import gc, lowtide; gc.freeze(); lowtide.jit('');"
        "kept = gc.get_freeze_count() > 0; gc.unfreeze();"
        "lowtide.Module; print(gc.isenabled(), kept, gc.get_freeze_count())"
    )
    assert run_tool(sys.executable, "-c", script) == "True True 0\n"


def test_local_names_that_assembly_cannot_spell(host: Toolchain) -> None:
    text = r"""
@"a\0A" = private constant i32 5
@a_ = private constant i32 7
define internal i32 @"say \22\5C\22"() {
  %five = load i32, ptr @"a\0A"
  %seven = load i32, ptr @a_
  %difference = sub i32 %seven, %five
  ret i32 %difference
}
define i32 @main() {
  %two = call i32 @"say \22\5C\22"()
  %status = sub i32 %two, 2
  ret i32 %status
}"""
    assert host.run(host.link(host.file(".s", host.translate(text, level=0, emit="asm")))) == ""
