"""At -O0 gdb shows every variable of C, C++ and Rust, with its type."""

import re
from pathlib import Path

import pytest

from tests.debugging.debugger import SAMPLES, printed, stopped_at, verify
from tests.toolchain import Toolchain, run_tool

IN_C = {
    "letter": "120 'x'",
    "ratio": "0.25",
    "whole": "{items = {1, 2, 3, 4, 5}}",
    "list->next->key": "2",
    "calls": "42",
    "never_read": "6",
    "never_set = 12": "12",
    "shade": "BLUE",
    "(enum colour) -1": "RED",
    "bits": "{low = 5, high = -200, {word = 1069547520, real = 1.5}}",
    "aligned": "{8, 9}",
    "callback == twice": "1",
    "yes": "true",
    "row": "{0, 1, 4}",
    "shadowed": "2",
    "grid": "{{1, 2, 3}, {4, 5, 6}}",
    "greeting[1]": "101 'e'",
    "sizeof(node)": "16",
}
IN_CXX = {
    "product": "42",
    "sides": "{6, 7}",
    "this->kind": "shapes::Kind::circle",
    "tag": "77",
    "Shape::made": "3",
    "shapes::Shape::sides_at_most": "8",
    "main::offset": "5",
}
IN_RUST = {
    "*shape": "enums::Shape::Rectangle{width: 4, height: -5}",
    "text": '"tide"',
    "limit": "core::option::Option<u8>::Some(9)",
    "large": "[5, 6, 7, 8]",
    "pair": "(7, -3)",
    "point": "enums::Point {x: 1.5, y: -2}",
    "numbers": "[1, 2, 3]",
    "slice[2]": "3",
    "nothing": "core::option::Option<&enums::Shape>::None",
}


def test_c(toolchain: Toolchain) -> None:
    verify(program := toolchain.link(toolchain.compile_source(SAMPLES / "types.c", 0, "-g")))
    assert printed(toolchain, program, "types.c:45", list(IN_C)) == IN_C


def test_the_older_calls_of_intrinsics(host: Toolchain) -> None:
    text = run_tool("clang-14", "-g", "-fPIE", "-S", "-emit-llvm", SAMPLES / "types.c", "-o", "-")
    assert "call void @llvm.dbg.declare" in text
    assert printed(host, host.link(host.compile(text, level=0)), "stop", list(IN_C), up=1) == IN_C


def test_a_breakpoint_on_a_function_and_a_change_to_a_variable(host: Toolchain) -> None:
    program = host.link(host.compile_source(SAMPLES / "types.c", 0, "-g"))
    shown = stopped_at(host, program, "twice", "output n", "set var n = 50", "finish", "print per_thread", "ptype node")
    assert shown.startswith("1") and "Value returned is $1 = 100" in shown and "$2 = 11" in shown
    assert "struct node {\n    int key;\n    struct node *next;\n}" in shown


def test_cxx(host: Toolchain) -> None:
    object_ = host.compile_source(SAMPLES / "classes.cpp", 0, "-g")
    verify(object_, program := host.link(object_, cxx=True))
    assert printed(host, program, "stop", list(IN_CXX), up=1) == IN_CXX
    shown = stopped_at(host, program, "stop", "backtrace", "up 3", "delete", "print box.*member", "print shape.area()")
    assert re.search(r"shapes::Box<short, 2>::area \(this=0x.*\n.*operator\(\).*more=77", shown)
    assert "$1 = 77" in shown and "$2 = 42" in shown


def test_rust(host: Toolchain) -> None:
    flags = ["--crate-type=lib", "-g", "-Cpanic=abort", "-Cdebug-assertions=off", "--emit=llvm-ir", "-Awarnings"]
    run_tool("rustc", *flags, SAMPLES / "enums.rs", "-o", text := host.file(".ll"))
    verify(object_ := host.compile(text.read_text(), level=0))
    assert printed(host, host.link(object_), "enums::stop", list(IN_RUST), up=1) == IN_RUST


def test_two_linked_modules_keep_their_own_variables(host: Toolchain) -> None:
    first = "static int own = 1; int other(int); int main(void) { return other(own++) - 3; }"
    second = "static long own = 2; int other(int given) { return given + own++; }"
    object_ = host.compile(*[host.clang(host.file(".c", text), "-g") for text in (first, second)], level=0)
    verify(object_)
    assert printed(host, host.link(object_), "other", ["given"]) == {"given": "1"}


def described(program: Path) -> str:
    """A program's entries and the rows of its line table. The assembler may choose other addresses."""
    rows = run_tool("llvm-dwarfdump-19", "--debug-line", program)
    entries = run_tool("llvm-dwarfdump-19", "--debug-info", program).partition("\n")[2]
    return re.sub(
        r"0x\w{16}|(?<=DW_OP_addr )\w+",
        "",
        entries + "\n".join(re.findall(r"(?m)^0x.*is_stmt(?: prologue_end)?$", rows)),
    )


def test_assembly_text_says_what_the_object_does(toolchain: Toolchain) -> None:
    text = toolchain.clang(SAMPLES / "optimised.c", "-g", "-O2", "-Xclang", "-disable-llvm-passes")
    assembled = toolchain.gcc(toolchain.file(".s", toolchain.translate(text, emit="asm")))
    direct, indirect = toolchain.link(toolchain.compile(text)), toolchain.link(assembled)
    assert "DW_TAG_formal_parameter" in described(direct)
    assert described(direct) == described(indirect)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (r"scope: !\d+", "scope: !20"),
        (r"baseType: !\d+", "baseType: !999999"),
        (r"(!\d+) = (.*(?:baseType|scope): )!\d+", r"\1 = \2\1"),
        (r"elements: !\d+", "elements: !0"),
        (r"(size|line|offset|count|arg): \d+", r"\1: -" + "9" * 30),
        (r"!DIExpression\(\)", "!DIExpression(DW_OP_LLVM_fragment, 3, 99999999999)"),
        (r"!DIExpression\(\)", "!DIExpression(DW_OP_plus_uconst, DW_OP_unheard_of)"),
        (r"#dbg_declare\(ptr %\w+", "#dbg_declare(ptr %undefined"),
        (r"tag: DW_TAG_\w+", "tag: DW_TAG_variant_part"),
        (r"type: !\d+", "type: 7"),
    ],
)
def test_metadata_that_makes_no_sense_harms_no_code(host: Toolchain, old: str, new: str) -> None:
    text, count = re.subn(old, new, host.clang(SAMPLES / "types.c", "-g"))
    assert count and host.execute(text, level=0) == ""


def test_a_coroutines_variables_are_in_its_frame(host: Toolchain) -> None:
    verify(
        object_ := host.compile_source(
            SAMPLES / "counting.cpp", 0, "-g", "-std=c++20", "-Xclang", "-disable-llvm-passes"
        )
    )
    wanted = {"turn": "2", "total": "114", "step": "7"}
    assert printed(host, host.link(object_, cxx=True), "counting.cpp:19 if turn == 2", list(wanted)) == wanted
