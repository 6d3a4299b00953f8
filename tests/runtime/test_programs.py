"""Programs that use each part of the runtime, on each target, with and without a collection at every allocation."""

import re
import subprocess
from pathlib import Path

import pytest

from lowtide.jit.runtime import SOURCES
from tests.runtime.building import Program
from tests.toolchain import Toolchain

HERE = Path(__file__).parent


@pytest.mark.parametrize("path", sorted(HERE.glob("programs/*")), ids=lambda path: path.stem)
def test_program_prints_what_it_promises(toolchain: Toolchain, path: Path) -> None:
    text = path.read_text()
    promised = re.findall(r"(?m)^(?:--|//)   (.*)", text.partition("Output:")[2].partition("\n\n")[0])
    program = Program(toolchain, path.name, text)
    assert program.output().splitlines() == promised
    assert program.output(gc_stress=True).splitlines() == promised


def test_c_embeds_the_runtime(toolchain: Toolchain) -> None:
    program = Program(toolchain, "embedded.stg", (HERE / "embedded.stg").read_text())
    assert toolchain.run(program.link(toolchain.gcc(HERE / "embedding.c", f"-I{SOURCES / 'include'}"))) == ""


def test_bitmaps_of_more_than_one_word(toolchain: Toolchain) -> None:
    """A function with 70 parameters fails its heap check, is applied in part, and keeps them all across a call."""
    boxed = [index % 3 != 1 for index in range(70)]
    names = [f"x{index}" for index in range(70)]
    parameters = " ".join(name if is_boxed else f"{name}:int" for name, is_boxed in zip(names, boxed, strict=True))
    steps = "".join(
        (f"eval Int n{i} = x{i} in " if boxed[i] else f"eval n{i} = +# x{i} 0 in ")
        + f"eval w{i} = *# n{i} {i} in eval t{i + 1} = +# t{i} w{i} in\n"
        for i in range(70)
    )
    values = "".join(f"eval x{i} = box {i} in " if boxed[i] else f"eval x{i} = +# {i} 0 in " for i in range(70))
    text = f"""
        box n:int = Int n;
        weigh {parameters} = let xs:data = range 0 4 in eval t0:int = sum xs in {steps} print_int t70;
        use f = {values} eval most = f {" ".join(names[:67])} in eval _ = box 0 in most {" ".join(names[67:])};
        main () = use weigh;
    """
    output = Program(toolchain, "wide.stg", text, level=0).output(gc_stress=True)
    assert int(output) == 6 + sum(i * i for i in range(70))


def test_a_fold_a_million_deep(toolchain: Toolchain) -> None:
    text = """
        main () = let xs:data = range 0 1000000 and zero = Int 0 in eval Int n = fold_right add zero xs in print_int n;
    """
    assert Program(toolchain, "fold.stg", text).output() == "499999500000\n"


UNCHECKED_RECURSION = """
    depth(bits64 n) { if (n == 0) { return (0); } (bits64 below) = call depth(n - 1); return (below + n); }
    main() { (bits64 sum) = call depth(1000000); foreign "C" lowtide_put_int(sum); return (); }
"""


def test_recursion_with_no_stack_check(toolchain: Toolchain) -> None:
    program = Program(toolchain, "unchecked.cmm", UNCHECKED_RECURSION)
    assert program.output() == "500000500000"
    done = program.outcome(max_stack=1 << 20)
    assert (done.returncode, done.stderr) == (1, "error: out of stack: the limit is 1048576 bytes (--max-stack)\n")


def test_text(toolchain: Toolchain) -> None:
    numbers = [0.0, -0.0, 0.1, 1 / 3, 100.0, 1e15, 1e16, 1.5e300, 1e-4, -1.2345678901234567e-4, 1e-5, 5e-324]
    numbers += [-2.2250738585072014e-308, 9007199254740994.0]
    codes = [0x41, 0x7F, 0x80, 0x7FF, 0x800, 0xFFFF, 0x10000, 0x10FFFF]
    calls = [f"put_double {number!r} in do put_char ' '" for number in numbers]
    calls += [f"put_double {text}" for text in ("-inf", "-nan")]
    calls += [f"put_char {code}" for code in [*codes, 0xD800, 0x110000, -1]]
    text = f"main () = {''.join(f'do {call} in ' for call in calls)} put_int {-(2**63)};"
    expected = "".join(f"{number!r} " for number in numbers) + "-infnan" + "".join(map(chr, codes)) + 3 * "\ufffd"
    assert Program(toolchain, "text.stg", text).output() == f"{expected}{-(2**63)}"


def test_an_uncaught_exception_shows_its_fields(toolchain: Toolchain) -> None:
    text = "data E = Oops int ptr double; main () = let t = head Nil and x = Just t and e = Oops -3 x 1.5 in raise# e;"
    assert Program(toolchain, "oops.stg", text).outcome().stderr == "error: uncaught exception: Oops -3 (Just _) 1.5\n"


def test_the_prelude_reads_input(host: Toolchain) -> None:
    text = """
        main () = case get_line () of {
          Nothing -> ();
          Just line -> do case read_int line of {
            Just n -> eval Int i = n in print_int i;
            Nothing -> case line of {
              Nil -> eval rest = get_contents () in print_ints rest; Cons _ _ -> put_text "no\\n" };
          } in main ();
        };
    """
    numbers = [0, -7, 2**63 - 1, -(2**63)]
    given = "".join(f"{x}\n" for x in [*numbers, 2**63, -(2**63) - 1, 10**20, "-", "1x", ""]) + "é\n🌊"
    program = Program(host, "reads.stg", text).link(gc_stress=True)
    done = subprocess.run([program], input=given.encode() + b"\xe2!\xe0\x80\x80\xc3", capture_output=True, check=True)
    codes = list(map(ord, "é\n🌊\ufffd!\ufffd\ufffd"))
    assert done.stdout.decode().splitlines() == [*map(str, numbers), *["no"] * 5, str(codes)]
