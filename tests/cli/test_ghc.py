"""`lowtide-ghc`, against what GHC's own code generator makes of the same programs."""

import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest

from lowtide.cli.ghc import main
from lowtide.cli.ghc_tools import assemble
from lowtide.driver.compilation import Options, compile_inputs
from lowtide.frontends.stg.primops import PRIMOPS
from lowtide.support.errors import Error, InputError
from lowtide.support.inputs import Input
from lowtide.support.version import PRODUCER
from tests.toolchain import HOST, ROOT, run_tool

pytestmark = pytest.mark.skipif(HOST != "x86_64", reason="GHC's runtime is supported on x86-64")

HASKELL = ROOT / "tests/frontends/stg/haskell"
BITS = """
import Data.Array.Unboxed
import Data.Bits
scale :: Float -> Double -> Double
scale x y = realToFrac x * y
{-# NOINLINE scale #-}
main = do
  let table = accumArray (+) 0 (0, 64) [(countTrailingZeros n, 1) | n <- [1 .. 1100000 :: Int]] :: UArray Int Int
  print (sum (elems table), scale 1.5 2e8)
"""
# An even number of collections passes between the two uses of each return point.
REPEATED = """
import System.Mem
from :: Int -> [Int]
from n = [n, n]
{-# NOINLINE from #-}
step :: Int -> [Int] -> IO ()
step n xs = print (n + sum xs) >> performGC
{-# NOINLINE step #-}
{-# NOINLINE run #-}
main = run 1 >> run 2
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(HASKELL, tmp_path, dirs_exist_ok=True)
    Path("Small.hs").write_text("main = print (sum [x * x | x <- [1 .. 100 :: Int], odd x])\n")


def ghc(line):
    assert main(["-v0", *shlex.split(line)]) == 0


def is_lowtides(path):
    return PRODUCER.encode() in Path(path).read_bytes()


def script(name, text):
    Path(name).write_text(f"#!{sys.executable}\nimport os, sys\n{text}\n")
    Path(name).chmod(0o755)
    return f"./{name}"


def test_a_program_of_several_modules_runs_as_ghcs_own_build_does():
    run_tool("ghc", "-v0", "-O", "Main.hs", "-outputdir", "theirs", "-o", "reference")
    expected = run_tool("./reference")
    ghc("-O2 Main.hs -o main -rtsopts -debug")
    assert all(map(is_lowtides, ["Main.o", "Primops.o", "Shapes.o"]))
    assert run_tool("./main", "+RTS", "-DS", "-A32k") == expected
    assert run_tool("./main", "+RTS", "-c", "-A32k") == expected
    assert run_tool("./main", "definitions") == "True\n"
    ghc("-O2 Main.hs -o threaded -rtsopts -threaded")
    assert run_tool("./threaded", "+RTS", "-N2", "-A64k") == expected
    assert run_tool("./threaded", "+RTS", "-N2", "-A64k", "--nonmoving-gc") == expected


@pytest.mark.parametrize("flags", ["-O0 -dynamic", "-O2"])
def test_a_top_level_list_is_collected_as_it_is_read(flags):
    ghc(f"{flags} Stream.hs -rtsopts")
    assert run_tool("./Stream", "+RTS", "-M8m") == "5000000\n5000000\ndone\n"


def test_an_object_from_ghcs_own_generator_or_another_lowtide_is_made_again(monkeypatch):
    run_tool("ghc", "-v0", "Small.hs")
    ghc("Small.hs")
    assert is_lowtides("Small.o") and run_tool("./Small") == "166650\n"
    made = Path("Small.o").stat().st_mtime_ns
    ghc("Small.hs")
    assert Path("Small.o").stat().st_mtime_ns == made
    monkeypatch.setattr("lowtide.cli.ghc.compiler_stamp", lambda: "edited")
    ghc("Small.hs -no-link")
    assert Path("Small.o").stat().st_mtime_ns > made


def test_plain_ghc_imports_and_links_a_library_from_lowtide():
    Path("Table.hs").write_text("module Table where\nsquares :: Int -> [Int]\nsquares n = map (^ 2) [1 .. n]\n")
    Path("Use.hs").write_text("import Table\nmain = print (squares 3)\n")
    ghc("-O -this-unit-id table -c Table.hs -outputdir library")
    run_tool("ar", "rcs", "library/libHStable.a", "library/Table.o")
    fields = ["name: table", "version: 1", "id: table", "key: table", "exposed-modules: Table", "hs-libraries: HStable"]
    fields += [f"{kind}-dirs: {Path('library').resolve()}" for kind in ("import", "library")]
    Path("table.conf").write_text("\n".join(fields))
    run_tool("ghc-pkg", "init", "packages")
    run_tool("ghc-pkg", "register", "-v0", "--package-db=packages", "table.conf")
    run_tool("ghc", "-v0", "-O", "-i", "-package-db=packages", "-package=table", "Use.hs")
    assert run_tool("./Use") == "[1,4,9]\n"


def test_template_haskell_runs_lowtides_code_at_compile_time():
    Path("Table.hs").write_text("module Table where\nsquares :: [Int]\nsquares = map (^ 2) [1 .. 4]\n")
    splice = "main = print $(let n = sum squares in [| n :: Int |])"
    Path("Use.hs").write_text(f"{{-# LANGUAGE TemplateHaskell #-}}\nimport Table\n{splice}\n")
    ghc("-O Use.hs")
    assert is_lowtides("Table.dyn_o") and run_tool("./Use") == "30\n"


def test_c_sources_archives_and_other_tools_flags_are_passed_on():
    Path("seven.c").write_text("long seven(void) { return 7; }")
    run_tool("cc", "-c", "seven.c")
    run_tool("ar", "rcs", "libseven.a", "seven.o")
    Path("text.c").write_text(
        'long twice(long), seven(void);\nlong letter(long n) { return twice(seven()) + "abc"[n]; }'
    )
    Path("Calls.hs").write_text(
        "foreign import ccall letter :: Int -> IO Int\nforeign export ccall twice :: Int -> Int\n"
        "twice x = 2 * x :: Int\nmain = letter 1 >>= print\n"
    )
    ghc("Calls.hs text.c -L. -lseven -lm -optc -C +RTS -A8m")
    assert run_tool("./Calls") == "112\n"


def test_the_tables_of_a_long_procedure_are_small_and_keep_what_it_still_needs():
    count = 60
    tables = [f"t{n} = from {n}\n{{-# NOINLINE t{n} #-}}" for n in range(count)]
    Path("Long.hs").write_text(
        "\n".join([REPEATED, *tables, "run :: Int -> IO ()\nrun n = do", *(f"  step n t{n}" for n in range(count))])
    )
    ghc("-O Long.hs -debug -rtsopts")
    assert run_tool("./Long", "+RTS", "-DS").split() == [str(2 * n + k) for k in (1, 2) for n in range(count)]
    data = int(run_tool("size", "Long.o").split()[7])
    assert data < 150 * count


def test_cmm_on_the_command_line_is_compiled_by_lowtide():
    Path("twice.cmm").write_text('#include "Cmm.h"\ntwice(W_ x) { return (x * FACTOR); }\n')
    Path("Twice.hs").write_text(
        "{-# LANGUAGE GHCForeignImportPrim, MagicHash, UnliftedFFITypes #-}\nimport GHC.Exts\n"
        'foreign import prim "twice" twice :: Int# -> Int#\nmain = print (I# (twice 21#))\n'
    )
    ghc("-DFACTOR=2 Twice.hs twice.cmm -outputdir objects")
    assert is_lowtides("objects/twice.o") and run_tool("./Twice") == "42\n"


def test_another_version_goes_through_its_llvm_back_end(monkeypatch):
    Path("Bits.hs").write_text(BITS)
    run_tool("ghc", "-v0", "-O", "-c", "Bits.hs")
    claim = "print('9.0.1') if sys.argv[1] == '--numeric-version' else os.execvp('ghc', sys.argv)"
    monkeypatch.setenv("LOWTIDE_GHC", script("ghc", claim))
    ghc("-O Bits.hs")
    assert is_lowtides("Bits.o") and run_tool("./Bits") == "(1100000,3.0e8)\n"


def test_what_the_plugin_lacks_works_through_llvms_ir():
    ghc("-fllvm -fhpc Small.hs")
    assert is_lowtides("Small.o") and run_tool("./Small") == "166650\n" and "Tix" in Path("Small.tix").read_text()


def test_a_tool_does_its_own_work_if_the_command_cannot_be_reached(monkeypatch):
    Path("x" * 120).mkdir()  # too long for a socket's path
    monkeypatch.setattr("tempfile.tempdir", str(Path("x" * 120).resolve()))
    ghc("-c Small.hs")
    assert is_lowtides("Small.o")


@pytest.mark.parametrize("flag", ["-pgmlc", "-prof", "-fhpc", "-S", "--interactive", "-pgmaas"])
def test_an_unsupported_flag_is_named(flag, capfd):
    assert main([flag, "Small.hs"]) == 1
    assert f"error: {flag} is not supported" in capfd.readouterr().err


@pytest.mark.parametrize(
    ("source", "complaint"),
    [
        ("{-# OPTIONS_GHC -fllvm #-}\nmain = pure ()", "-fllvm is not supported by Lowtide"),
        (
            "{-# LANGUAGE MagicHash, UnboxedTuples #-}\nimport GHC.Exts\n"
            "main = case unpackDoubleX2# (broadcastDoubleX2# 1.0##) of (# x, _ #) -> print (D# x)",
            "the primop 'broadcastDoubleX2#' is not supported",
        ),
    ],
)
def test_what_a_module_asks_for_and_lowtide_lacks_is_named(source, complaint, capfd):
    Path("Odd.hs").write_text(source)
    assert main(["-v0", "Odd.hs"]) == 1
    assert complaint in capfd.readouterr().err and not Path("Odd.o").exists()


def test_a_missing_ghc_and_another_platform_are_named(monkeypatch, capfd):
    monkeypatch.setenv("LOWTIDE_GHC", "no-such-ghc")
    assert main(["Small.hs"]) == 1
    assert "'no-such-ghc' is not a program" in capfd.readouterr().err
    monkeypatch.setenv("LOWTIDE_GHC", script("ghc", "print('9.4.7' if 'version' in sys.argv[1] else 'arm-any-linux')"))
    assert main(["Small.hs"]) == 1
    assert "is GHC 9.4.7 for arm-any-linux, and Lowtide needs one for x86_64" in capfd.readouterr().err


def test_assembly_from_ghcs_own_generator_is_refused():
    run_tool("ghc", "-v0", "-S", "Small.hs")
    with pytest.raises(Error, match="GHC's own generator"):
        assemble(["-c", "Small.s", "-o", "Small.o"])
    assert not Path("Small.o").exists()


@pytest.mark.parametrize(
    ("text", "complaint"),
    [('{"format": 2}', "is in format 2"), ("[", "is not STG"), ('{"format": 1, "types": 3}', "is not STG")],
)
def test_other_json_is_refused(text, complaint):
    with pytest.raises(InputError, match=complaint):
        compile_inputs([Input("module.json", text)], Options())


def test_the_primops_are_ghcs():
    """`keepAlive#` is gone before STG. Those that are out of line need no entry unless Lowtide's runtime has them."""
    imports = ["-e", "import GHC.Builtin.PrimOps", "-e", "import GHC.Types.Name.Occurrence"]
    show = "mapM_ (\\op -> putStrLn (occNameString (primOpOcc op) ++ ' ' : show (primOpOutOfLine op))) allThePrimOps"
    is_out_of_line = dict(map(str.split, run_tool("ghc", "-package", "ghc", *imports, "-e", show).splitlines()))
    inline = {name for name, answer in is_out_of_line.items() if answer == "False" and not re.search(r"X\d", name)}
    assert inline - {"keepAlive#"} <= PRIMOPS.keys() <= is_out_of_line.keys()
