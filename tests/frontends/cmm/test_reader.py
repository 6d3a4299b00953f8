"""What the reader refuses, where it says the fault is, and what makes no difference to it."""

import random
import subprocess
import sys
from pathlib import Path

import pytest

from lowtide.driver.compilation import Options, compile_inputs
from lowtide.frontends.cmm.reader import read_module
from lowtide.frontends.cmm.tokens import DEEPEST, Source, Tokens
from lowtide.support.errors import InputError
from lowtide.support.inputs import Input
from tests.toolchain import seeds

SAMPLE = (Path(__file__).parent / "forms.cmm").read_text()

# The fault is just after the ‸.
IN_A_PROCEDURE = [
    ("x = ‸y;", "type bits64, found one of type float64"),
    ("n = ‸300;", "does not fit in bits8"),
    ("x = ‸18446744073709551616;", "does not fit"),
    ("y = ‸1e999999::bits64;", "does not fit"),
    ("y = ‸1e999;", "does not fit in float64"),
    ("float64[x] = ‸1;", "expected a value of type float64"),
    ("bits64[x] = ‸1.5;", "expected a value of type bits64"),
    ("x = ‸\udcff;", "not UTF-8"),
    ("x = ‸12ab;", "not a number"),
    ("x = x ‸+ n;", "found one of type bits8"),
    ("y = y ‸+ y;", "use '%fadd'"),
    ("x = ‸%fneg(x);", "takes floats"),
    ("x = ‸%add(x);", "takes 2 operands, not 1"),
    ("x = ‸%nothing(x);", "unknown operator"),
    ("x = ‸%zx(n);", "unknown operator"),
    ("y = ‸%cast(n);", "no float is as wide"),
    ("x = x < x ‸< x;", "do not chain"),
    ("x = ‸x && x;", "only for the condition"),
    ("x = bits64[‸n];", "found one of type bits8"),
    ('x = bits64[x ‸"fast"];', "not a hint"),
    ("if ‸y { }", "must be an integer"),
    ("if (x) (likely: ‸2) { }", "from 0 to 1"),
    ("if (x) { } else ‸x = 1;", "expected '{'"),
    ("‸z = 1;", "not declared"),
    ("‸W_ z;", "not a type"),
    ("bits32 ‸x;", "already declared as bits64"),
    ("‸bits256 z;", "vector type"),
    ("x = ‸R11;", "register 'R11' is not supported"),
    ("goto ‸nowhere;", "no label"),
    ("a: ‸a:", "defined twice"),
    ("‸g(x);", "unknown macro"),
    ("‸HP_CHK_GEN();", "takes 1 argument, not 0"),
    ("switch ‸y { }", "needs an integer"),
    ("switch x { case ‸x: { } }", "must be a constant"),
    ("reserve ‸x = x { }", "must be a constant"),
    ("reserve ‸1000000 = x { }", "from 0 to 65,536"),
    ("‸(x, x) = call f();", "two results go to one local"),
    ('‸(x, n) = foreign "C" g();', "only 'call'"),
    ('foreign ‸"Pascal" g();', "not a calling convention"),
    ('foreign "C" g() ‸"careful";', "not a safety"),
    ('foreign "C" ‸f();', "not a foreign procedure"),
    ("prim %‸nothing();", "unknown primitive"),
    ("prim %‸memcpy(x, x, 1);", "takes 4 arguments"),
    ("(x) = prim %‸write_barrier();", "gives no bits64"),
    ("return ‸(%zx128(x));", "wider than a word"),
    ("‸jump g [] returns to a; a:", "is for the explicit style"),
    ('x = ‸"\\q";', "unknown escape"),
    ('x = ‸"abc;', "string has no end"),
    ("‸/* abc", "comment has no end"),
    ("x = ‸é;", "unexpected character"),
    ("x = 1 ‸", "expected ';'"),
]
AT_THE_TOP = [
    ("f { ‸call g(); }", "needs the high-level style"),
    ("f { ‸push (1) { } }", "needs the high-level style"),
    ("f { ‸STK_CHK_GEN(); }", "needs the high-level style"),
    ("f { ‸jump g(1, 2, 3, 4, 5, 6, 7); }", "needs the high-level style"),
    ("f { jump g [] returns to ‸a; a: }", "has no info table"),
    ("f { ‸INFO_TABLE_RAW(a) { bits64 0; } }", "must be its only way in"),
    ("f { jump g [] returns to a; ‸INFO_TABLE_RAW(a) { bits64 0; } jump g [] returns to a; }", "its only way in"),
    ("f { bits64 x; x = R1; jump g [] returns to a; ‸INFO_TABLE_RAW(a) { bits64 0; } jump x []; }", "'x' is live"),
    ("f { } ‸f { }", "defined twice"),
    ("‸f(bits64 x, bits64 x) { }", "two parameters have one name"),
    ("f() {‸", "found the end of the file"),
    ("‸bits64 x;", "expected a procedure"),
    ('foreign "C" f() { ‸jump g(); }', "must return to its caller"),
    ('foreign "C" f() { ‸return (1, 2); }', "at most one value"),
    ('foreign "C" f() { return (1); ‸return (); }', "another does not"),
    ('foreign "C" f(bits64 x) { if (x) { return (1); } ‸}', "control reaches the end"),
    ('foreign "C" f() { } g() { call ‸f(); }', "is a foreign procedure"),
    ('foreign "C" f(bits64 x) { } g() { foreign "C" ‸f(..., 1); }', "is not variadic"),
    ('foreign "C" f() { } g() { foreign "C" ‸f(1); }', "takes 0 arguments, not 1"),
    ('foreign "C" f() { } g() { (bits64 x) = foreign "C" ‸f(); }', "returns nothing"),
    ('section ‸"odd" { x: }', "not a section"),
    ('‸section "data" { bits8 1; }', "needs a label"),
    ('section "data" { x: bits64 ‸R1; }', "must be constant"),
    ('section "data" { x: bits64 ‸a + b; }', "one label"),
    ('section "data" { x: bits32 ‸a; }', "an address does not fit"),
    ('section "data" { x: bits32 ‸a - b; }', "this same data"),
    ('section "data" { x: bits64[‸1 << 40]; }', "the length must be"),
    ('section "data" { x: align ‸3; }', "power of two"),
    ('section "data" { ‸@"": }', "cannot be empty"),
    ("INFO_TABLE_RAW(‸f) { bits32 1; } { }", "whole words"),
    ('INFO_TABLE(f, ‸-1, 0, 15, "", "") { }', "'pointers' must be"),
    ("#define BAD(x) x + y\n\nf(float64 y) {\n  return (1, ‸BAD(y));\n}", "takes integers"),
    ("#define ID(x) x\nf() { return (ID(1 + ‸%no(2))); }", "unknown operator"),
    ("#define ONE(x) x\nf() { return (‸ONE(1, 2)); }", "requires 1 arguments"),
    ("\n‸#error stop here", "#error stop here"),
    ("‸#if 1 +\n#endif", "cannot be evaluated"),
    ("‸#if 1\nf { }", "unterminated"),
    ("#‸endif", "misplaced"),
    ("‸#ifdef\n#endif", "malformed"),
    ("‸#define", "malformed"),
    ("‸#sing", "unknown directive"),
    ('‸#include "absent.h"', "cannot find 'absent.h'"),
    (
        "#define A0 x x\n" + "".join(f"#define A{n + 1} A{n} A{n}\n" for n in range(40)) + "f { ‸A40 }",
        "expands to more",
    ),
    ("#define A0 x\n" + "".join(f"#define A{n + 1} A{n}\n" for n in range(200)) + "f { ‸A200 }", "nested more than"),
]
FAULTS = [(f"f(bits64 x, float64 y, bits8 n)\n{{\n\t{text}}}", cause) for text, cause in IN_A_PROCEDURE] + AT_THE_TOP
FAULTS += [
    ("f(bits64 i) { ‸while (i < 3) { } }", "Cmm has no 'while'"),
    ("f(bits64 r) { r = ‸f(1); }", "write '(r) = call f(...);'"),
    ('INFO_TABLE_CONSTR(L, 1, 1, 0, 1, "", "") () { } f() { ‸FIELDS_CHK(L, 2); }', "write 'L_info'"),
]


@pytest.mark.parametrize(("marked", "cause"), FAULTS, ids=[cause for _, cause in FAULTS])
def test_fault_has_its_place(marked: str, cause: str) -> None:
    with pytest.raises(InputError) as caught:
        read_module(marked.replace("‸", ""), "wrong.cmm")
    before = marked.partition("‸")[0].split("\n")
    assert cause in caught.value.cause and caught.value.place[:3] == ("wrong.cmm", len(before), len(before[-1]) + 1)


def test_places_in_other_files(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)
    Path("inner.h").write_text("/* two\n lines */ ?")
    Path("loop.h").write_text('#include "loop.h"\n')
    for text, start in [
        ('#include "inner.h"', "inner.h:2:11: error: unexpected"),
        ('#include "loop.h"', "loop.h:1:1: error: includes are nested"),
        ('f { }\n# 40 "first.cmm" 2\n\n ?', "first.cmm:41:2: error: unexpected"),
    ]:
        with pytest.raises(InputError, match=f"^{start}"):
            read_module(text, "main.cmm")


def printed(text: str) -> bytes:
    return compile_inputs([Input("any.cmm", text)], Options(emit="cmm"))[0]


@pytest.mark.parametrize("opening", ["", "#define SUM(x, y) \\\n    ((x) + (y))\n"], ids=["plain", "preprocessed"])
def test_the_form_of_a_file_makes_no_difference(opening: str) -> None:
    text = opening + SAMPLE + "// the end\n"
    untidy = "\ufeff" + text.replace("\n", "\r\n").replace("    ", "\t").rstrip()
    assert printed(untidy) == printed(text) == printed(SAMPLE)


@pytest.mark.parametrize(
    "nest",
    [
        lambda n: "x = " + "(" * n + "x" + ")" * n + ";",
        lambda n: "x = x" + " * x" * n + ";",
        lambda n: "x = " + "bits64[" * n + "x" + "]" * n + ";",
        lambda n: "x = " + "%add(1, " * n + "x" + ")" * n + ";",
        lambda n: "x = " + "~" * n + "x;",
        lambda n: "if (x" + " && x" * n + ") { x = 1; }",
        lambda n: "if (x) { x = x >> 1; " * n + "}" * n,
        lambda n: "switch x { case 1: { " * n + "} }" * n,
    ],
)
def test_nesting_up_to_the_limit(nest) -> None:
    text = "f(bits64 x) {{ {} return (x); }}"
    assert compile_inputs([Input("deep.cmm", text.format(nest(DEEPEST - 3)))], Options(level=0))[0]
    assert printed(printed(text.format(nest(DEEPEST - 3))).decode())
    with pytest.raises(InputError, match=f"more than {DEEPEST}"):
        read_module(text.format(nest(10000)), "deep.cmm")


def test_damaged_text_is_refused_or_compiled() -> None:
    tokens = Tokens(SAMPLE, Source(SAMPLE, "forms.cmm").place).texts[:-1]
    words = sorted(set(tokens))
    compiled = 0
    for seed in seeds(300):
        chance, damaged = random.Random(seed), list(tokens)
        at = chance.randrange(len(tokens))
        alike = [word for word in words if word[0].isalnum() == tokens[at][0].isalnum()]
        damaged[at : at + 1] = chance.choice([[], [chance.choice(alike)], [chance.choice(alike)], [tokens[at]] * 2])
        try:
            compile_inputs([Input(f"seed{seed}.cmm", " ".join(damaged))], Options(level=seed % 3))
            compiled += 1
        except InputError as error:
            assert error.place is not None
    assert compiled >= len(seeds(300)) // 30


def test_the_preprocessor_is_imported_only_for_directives() -> None:
    script = "import sys; from lowtide.frontends.cmm.reader import read_module; read_module(sys.argv[1], 'x.cmm')"
    script += "; print('pcpp' in sys.modules)"
    for text, expected in [('# 1 "x"\nf { }', "False\n"), ("#define X\nf { }", "True\n")]:
        assert subprocess.run([sys.executable, "-c", script, text], capture_output=True, text=True).stdout == expected
