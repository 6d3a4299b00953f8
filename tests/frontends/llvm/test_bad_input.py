"""Each bad or unsupported input gets one message, at the right place. `^` marks that place in a case's text."""

import time

import pytest

from lowtide.support.errors import InputError
from tests.toolchain import Toolchain


def body(*lines: str, attributes: str = "") -> str:
    return "\n".join([f"define i32 @f(i32 %x, ptr %p) {attributes} {{", *lines, "ret i32 0", "}"])


CASES = [
    # Syntax.
    ("^hello", "expected a new definition"),
    (body("%y = ^ad i32 %x, 1"), "expected an instruction, found 'ad'"),
    (body("%y = add i32 %x ^1"), "expected ','"),
    ("define i32 @f() {\n  ret i32^", "found the end"),
    ("define void @f() {\n  ret void^\n", "found the end"),
    ('@s = constant [3 x i8] ^c"ab', "expected a value"),
    ("define void @f() {\n  %y = add i32 1, 1\n^}", "expected a terminator"),
    # Types.
    (body("%y = add i64 ^%x, 1"), "%x is i32, not i64"),
    (body("%y = fadd ^i32 %x, %x"), "'fadd' cannot take i32"),
    (body("%y = ^zext i32 %x to i8"), "cannot convert i32 to i8"),
    (body("ret ^i64 0"), "expected i32, found i64"),
    (body("%y = load ^%missing, ptr %p"), "%missing is not defined"),
    ("%t = type { i8, %t }\n@g = global ^%t zeroinitializer", "has no size"),
    ('@s = constant [3 x i8] ^c"ab"', "a string of 2 bytes"),
    # Names.
    (body("%y = add i32 ^%z, 1"), "%z is not defined"),
    (body("^%x = add i32 1, 1"), "%x is defined twice"),
    (body("call void ^@g()"), "@g is not defined"),
    (body("br label ^%nowhere"), "%nowhere is not defined"),
    ("@g = global i8 0\n^@g = global i8 1", "@g is defined twice"),
    ("^@a = alias i8, ptr @a", "an alias must name"),
    (body("%y = add i32 ^%z, 1", "%z = add i32 1, 1"), "does not dominate"),
    (
        body(
            "br i1 true, label %a, label %b", "a:", "%y = add i32 %x, 1", "br label %b", "b:", "store i32 ^%y, ptr %p"
        ),
        "%y does not dominate",
    ),
    (body("br label %a", "a:", "%y = ^phi i32 [ 0, %a ]"), "a value for each predecessor"),
    # Other kinds of file.
    ("^BC\udcc0\udcde5\x14\0\0", "llvm-dis"),
    ("^" + "; text".encode("utf-16").decode(errors="surrogateescape"), "not UTF-8"),
    ('target triple = ^"riscv64-unknown-linux-gnu"', "'riscv64-unknown-linux-gnu' is not supported"),
    ('target triple = ^"x86_64-apple-macosx14.0.0"', "is not supported"),
    ('target datalayout = ^"e-p:32:32"', "data layout"),
    ('target datalayout = ^"little endian"', "data layout"),
    # What is not supported.
    ("define void @f() ^!kcfi_type !0 { ret void }\n!0 = !{i32 5}", "'!kcfi_type' is not supported"),
    ("@g = global i32 0, ^sanitize_memtag", "'sanitize_memtag' is not supported"),
    (body('call void asm ^unwind "nop", ""()'), "may unwind is not supported"),
    (body('call void asm ^"$1", "r"(i32 %x)'), "'$1' in this template names no operand"),
    (body('call void asm ^"$(a$|b", ""()'), "no '$)'"),
    (body('call void asm "", ^"=r"()'), "do not match the arguments and the result"),
    (body('call void asm "", ^"r,0"(i32 %x, i32 %x)'), "must tie an input to an output"),
    (body('call void asm "", ^"*m"(i32 %x)'), "must be a pointer"),
    (body('call void asm "", ^"{"(i32 %x)'), "is not understood"),
    (body('call void asm "", ^"!i"()'), "needs a destination"),
    (body("call void ^@llvm.x86.xend()"), "@llvm.x86.xend: this intrinsic is not supported"),
    (body("%y = call i24 ^@llvm.bswap.i24(i24 1)"), "@llvm.bswap.i24: this intrinsic cannot take these types"),
    (body("%y = call i32 ^@llvm.ctpop.i32(i64 1)"), "cannot take these types"),
    (body("%y = call ptr ^@llvm.frameaddress.p0(i32 -1)"), "frames up"),
    (body("%y = load ^ppc_fp128, ptr %p"), "'ppc_fp128' is not supported"),
    (body("%y = load <^vscale x 4 x i32>, ptr %p"), "scalable vectors"),
    (body("%y = load i8, ptr addrspace(^256) null"), "address spaces"),
    (body("callbr void ^@f()"), "'callbr' of anything but inline assembly is not supported"),
    (body('call void %p() ^[ "deopt"() ]'), '"deopt" is not supported'),
    ("declare ^swiftcc void @f()", "'swiftcc' is not supported"),
    ("declare ^cc 11 void @f()", "'cc11' is not supported"),
    (body("call ^cc64 void %p()"), "'cc64' is not supported"),
    ("declare ^aarch64_vector_pcs void @f()", "'aarch64_vector_pcs' is not supported"),
    ("declare void @f(ptr ^swiftself)", "'swiftself' is not supported"),
    (body(attributes="^safestack"), "'safestack' is not supported"),
    (body(attributes="^alignstack(64)"), "'alignstack' is not supported"),
    (body(attributes='^gc "shadow-stack"'), "'gc'"),
    (body(attributes='^"split-stack"'), "'split-stack' is not supported"),
    (body(attributes='^"target-features"="+cx8,-sse"'), "'-sse' is not supported"),
    ("@g = ^appending global [0 x i8] zeroinitializer", "'appending'"),
    ("^@g = common global i8 1", "must be zero"),
    ("^@g = global ptr blockaddress(@f, %entry)\n" + body("entry:"), "the address of the entry block"),
    ('@a = global i8 1, section "s"\n^@b = thread_local global i8 1, section "s"', "both thread-local and other"),
    ('@a = thread_local global i8 1, section "s"\n^@b = constant i8 1, section "s"', "as @b asks"),
    ("^@g = global i8 1\n" + body(attributes='section ".data"'), "cannot share '.data' with code"),
    ("^declare internal void @f()", "cannot be 'internal'"),
    ("@g = global i64 ^mul (i64 ptrtoint (ptr @g to i64), i64 3)", "the linker cannot compute"),
    (
        "@g = global i8 0\n@d = global i64 ^sub (i64 ptrtoint (ptr @d to i64), i64 ptrtoint (ptr @g to i64))",
        "a distance",
    ),
    # Limits.
    (body("%y = load ^i4097, ptr %p"), "1 to 4096 bits"),
    (body("%y = load ^[65537 x i8], ptr %p"), "more than 65536 scalars"),
    ("@g = global ^[2147483648 x i8] zeroinitializer", "2 GiB"),
    ("declare void @f(ptr byval(^[2147483648 x i8]))", "2 GiB"),
    ("^@llvm.global_ctors = appending global [1 x { i32, ptr }] zeroinitializer", "a priority, a function"),
    ('@g = global i32 0 ^"bss-section"="mine"', "'bss-section' is not supported"),
]


@pytest.mark.parametrize(("marked", "cause"), CASES, ids=[cause for _, cause in CASES])
def test_one_positioned_message(host: Toolchain, marked: str, cause: str) -> None:
    before = marked[: marked.index("^")]
    with pytest.raises(InputError) as caught:
        host.translate(marked.replace("^", ""))
    line, column = before.count("\n") + 1, len(before) - before.rfind("\n")
    assert cause in caught.value.cause
    assert str(caught.value).startswith(f"module0.ll:{line}:{column}: error: ")


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("declare cc 10 void @f()", "ghccc void @f"),
        ("declare cc18 void @f()", "tailcc void @f"),
        ('@g = global i8 0\n      @"a=b" = alias i8, ptr @g', '@"a=b" = alias'),
    ],
)
def test_rare_spellings_are_not_bad_input(host: Toolchain, written: str, meant: str) -> None:
    user = "\n@user = global ptr @f" if "@f" in written else ""
    assert meant.encode() in host.translate(written + user, level=0, emit="llvm")


def test_a_module_flag_of_zero_is_off(host: Toolchain) -> None:
    flagged = '!llvm.module.flags = !{!0}\n!0 = !{i32 7, !"PIE Level", i32 LEVEL}'
    printed = [host.translate(flagged.replace("LEVEL", level), emit="llvm") for level in "02"]
    assert [b"PIE Level" in text for text in printed] == [False, True]


def nested(depth: int) -> dict[str, str]:
    chain = [f"%t{n + 1} = type {{ %t{n} }}" for n in range(depth - 1)]
    use = f"%t0 = type {{ i8 }}\n@g = global %t{depth - 1} zeroinitializer\n"
    return {
        "arrays": f"@g = global {'[1 x ' * depth}i8{']' * depth} zeroinitializer",
        "structs": body(f"%y = load {'{' * depth}i8{'}' * depth}, ptr %p"),
        "function types": f"@g = global {'void (' * depth}{')*' * depth} null",
        "named types": use + "\n".join(chain),
        "expressions": f"@g = global ptr {'getelementptr (i8, ptr ' * depth}@g{', i64 1)' * depth}",
    }


@pytest.mark.parametrize("kind", nested(1))
def test_nesting_is_limited_to_a_hundred(host: Toolchain, kind: str) -> None:
    host.translate(nested(100)[kind])
    host.translate(nested(100)[kind], emit="llvm")
    for depth in (101, 20_000):
        with pytest.raises(InputError, match="nested more than 100 deep"):
            host.translate(nested(depth)[kind])


def long(count: int) -> dict[str, str]:
    """Shapes that have no limit, and so must take linear time."""
    numbers = range(count)
    fields = ", ".join(["i8"] * count)
    return {
        "aliases": "".join(f"@a{n} = internal alias i8, ptr @a{n + 1}\n" for n in numbers) + f"@a{count} = global i8 0",
        "renamed types": "".join(f"%t{n} = type %t{n + 1}\n" for n in numbers)
        + f"%t{count} = type i8\n@g = global %t0 0",
        "metadata": body("%y = load i8, ptr %p, !tbaa !0")
        + "\n!0 = !{!1, !1, i64 0}\n"
        + "".join(f'!{n + 1} = !{{!"t", !{n + 2}, i64 0}}\n' for n in numbers),
        "members": f"%t = type {{ {fields} }}\n"
        + body(*(f"%y{n} = extractvalue %t %s, {n}" for n in numbers))
        .replace("i32 %x", "%t %s")
        .replace("@f", "@g")
        .replace("define", "define internal"),
        "quotes": "; " + '"' * count + "\n" + "\n" * count + " " * count,
    }


@pytest.mark.parametrize("kind", long(1))
def test_long_chains_take_linear_time(host: Toolchain, kind: str) -> None:
    text, start = long(20_000)[kind], time.process_time()
    host.translate(text, level=0, emit="llvm")
    assert time.process_time() - start < 5
