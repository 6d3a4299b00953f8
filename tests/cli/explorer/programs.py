"""Inputs for the explorer's tests."""

from tests.toolchain import ROOT

PRIMES = (ROOT / "examples/primes.ll").read_text()

LOOPS = """
define void @add(ptr noalias %to, ptr noalias %from, i64 %count) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %source = getelementptr i32, ptr %from, i64 %i
  %x = load i32, ptr %source
  %y = add i32 %x, 3
  %destination = getelementptr i32, ptr %to, i64 %i
  store i32 %y, ptr %destination
  %next = add nuw nsw i64 %i, 1
  %more = icmp ult i64 %next, %count
  br i1 %more, label %loop, label %done
done:
  ret void
}
"""

CMM = """
triple(bits64 count) {
    bits64 total;
    total = count * 3;
    (count) = call elsewhere(count);
    return (total + count);
}
"""

STG = """
export twice f x = let once = f x in f once;
same x = x;
main = twice same Nil;
"""

SEARCH = """
-- A comment; with {a brace.
export is_safe q:int xs = case xs of {
  Nil -> 1;
  Cons x more ->
    eval Int n = x in
    eval gap = -# n q in
    eval same = gap in
    eval r:int = length more in
    case ==# same r of { 0 -> is_safe q more; _ -> 0 };
};
"""

SHORT_LOOP = """
define void @four(ptr %p) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  store volatile i64 %i, ptr %p
  %next = add i64 %i, 1
  %more = icmp ult i64 %next, 4
  br i1 %more, label %loop, label %done
done:
  ret void
}
define void @plain() noinline optnone {
  ret void
}
"""

HOSTILE_NAMES = [
    "</script><script>window.hacked=1</script>",
    "<img src=x onerror=window.hacked=1>",
    '"><b>\\',
    "<!--",
    "$script ${style}",
    "__proto__",
    "a -> b; }",
]


def under_pressure(values: int) -> str:
    """So many values live across a call."""
    loads = "".join(f"  %x{n} = load volatile i64, ptr %p\n" for n in range(values))
    stores = "".join(f"  store volatile i64 %x{n}, ptr %p\n" for n in range(values))
    return f"declare void @g()\ndefine void @f(ptr %p) {{\n{loads}  call void @g()\n{stores}  ret void\n}}\n"


def carried_round_a_loop(values: int) -> str:
    """So many values that change places on each trip, past a call that takes some of them."""
    phis = "".join(f"  %x{n} = phi i64 [ {n}, %entry ], [ %y{(n + 1) % values}, %latch ]\n" for n in range(values))
    steps = "".join(f"  %y{n} = mul i64 %x{n}, %x{(n + 5) % values}\n" for n in range(values))
    arguments = ", ".join(f"i64 %y{n}" for n in (1, 2, 0, 4, 3, 5, 6, 7))
    return (
        f"declare i1 @g(...)\ndefine void @f() {{\nentry:\n  br label %loop\nloop:\n{phis}{steps}"
        "  %odd = trunc i64 %y0 to i1\n  br i1 %odd, label %call, label %latch\n"
        f"call:\n  %stop = call i1 (...) @g({arguments})\n  br i1 %stop, label %done, label %latch\n"
        "latch:\n  br label %loop\ndone:\n  ret void\n}\n"
    )


def interpreter(operations: int) -> str:
    """A loop round a large switch."""
    cases = " ".join(f"i8 {n}, label %op{n}" for n in range(operations))
    arms = "".join(f"op{n}:\n  call void @step(i32 {n})\n  br label %fetch\n" for n in range(operations))
    return (
        "declare void @step(i32)\ndefine void @run(ptr %code) {\nentry:\n  br label %fetch\nfetch:\n"
        f"  %op = load volatile i8, ptr %code\n  switch i8 %op, label %done [ {cases} ]\n{arms}done:\n  ret void\n}}\n"
    )


def hostile(name: str) -> str:
    """The name is that of a function, a callee, a value and a block."""
    spelt = "".join(f"\\{ord(character):02X}" if character in '"\\' else character for character in name)
    return (
        f'declare i32 @"{spelt}2"(i32)\ndefine i32 @"{spelt}"(i32 %"{spelt}") {{\n  br label %"{spelt}3"\n'
        f'"{spelt}3":\n  %r = call i32 @"{spelt}2"(i32 %"{spelt}")\n  ret i32 %r\n}}\n'
    )
