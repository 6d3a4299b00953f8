"""What the printer writes, LLVM accepts, Lowtide reads back, and both run alike."""

import pytest

from lowtide.frontends.llvm.printer import print_function
from tests.frontends.llvm.oracle import SAMPLES, clang_output, llc
from tests.toolchain import FRONT_END_FLAGS, Toolchain

FEATURES = (SAMPLES / "features.ll").read_text()


def printed(host: Toolchain, text: str, level: int = 0) -> str:
    return host.translate(text, level=level, emit="llvm").decode()


def test_every_feature_survives(host: Toolchain, level: int) -> None:
    expected = host.run(host.link(llc(host, FEATURES)))
    text = printed(host, FEATURES, level)
    assert host.run(host.link(llc(host, text))) == expected
    assert host.execute(text, level=0) == expected


@pytest.mark.parametrize("name", ["tour.c", "tour.cpp"])
def test_clangs_output_survives(host: Toolchain, level: int, name: str) -> None:
    text = printed(host, host.clang(SAMPLES / name, "-g", *FRONT_END_FLAGS[level]), level)
    assert "!DILocation" in text
    expected = clang_output(host, SAMPLES / name)
    assert host.run(host.link(llc(host, text), cxx=True)) == expected
    assert host.run(host.link(host.compile(text, level=0), cxx=True)) == expected


def test_printing_changes_nothing(host: Toolchain) -> None:
    def watch(stage: str, function: object) -> None:
        if stage in ("read", "simplify", "inline"):
            assert print_function(function).startswith("define ")

    assert host.translate(FEATURES, watch=watch) == host.translate(FEATURES)


def test_a_guaranteed_tail_call_is_followed_by_its_return(host: Toolchain, level: int) -> None:
    text = """
    declare { i64, i64 } @next(i64)
    define { i64, i64 } @f(i64 %n) {
      %last = icmp eq i64 %n, 0
      br i1 %last, label %stop, label %go
    go:
      %r = musttail call { i64, i64 } @next(i64 %n)
      ret { i64, i64 } %r
    stop:
      ret { i64, i64 } zeroinitializer
    }"""
    llc(host, printed(host, text, level))


def test_a_return_that_only_tail_calls_reach_is_left_out(host: Toolchain) -> None:
    text = """
    define tailcc { i64, i64 } @f(i64 %n) {
      %r = tail call tailcc { i64, i64 } @f(i64 %n)
      br label %done
    done:
      ret { i64, i64 } %r
    }"""
    llc(host, printed(host, text))
    assert printed(host, text).count("  ret ") == 1


@pytest.mark.parametrize(
    "constant",
    ["float 0x7FF4000000000000", "float 0x3FB99999A0000000", "double -0.000000e+00", "double 0xFFF0000000000000"]
    + ["half 0xH7E01", "x86_fp80 0xK4000C000000000000001", "fp128 0xL00000000000000013FFF000000000000", "i65 -2"],
)
def test_constants_keep_their_bits(host: Toolchain, constant: str) -> None:
    assert f"ret {constant}\n" in printed(host, f"define {constant.split()[0]} @f() {{\n ret {constant}\n}}")


def test_deep_types_do_not_grow_exponentially(host: Toolchain) -> None:
    types = "".join(f"%t{n + 1} = type {{ %t{n}, %t{n} }}\n" for n in range(60))
    text = printed(host, f"%t0 = type {{}}\n{types}define void @f(ptr byval(%t60) %p) {{\n ret void\n}}")
    assert len(text) < 5000
    assert printed(host, text).count("= type") == text.count("= type")
