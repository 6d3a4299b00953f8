"""Cold blocks that end alike share their last instructions, and still each do their own work first."""

from tests.toolchain import Toolchain

CASES = range(4)
MODULE = "\n".join(
    [
        "@log = global i64 0",
        "@count = global i64 0",
        "define i64 @f(i64 %x) noinline {",
        *[
            f"""test{n}: %is{n} = icmp eq i64 %x, {7 * n}
            br i1 %is{n}, label %rare{n}, label %test{n + 1}, !prof !0
            rare{n}: store volatile i64 {n + 1}, ptr @log  store volatile i64 1234, ptr @count  br label %done"""
            for n in CASES
        ],
        f"test{len(CASES)}: store volatile i64 0, ptr @log  store volatile i64 0, ptr @count  br label %done",
        "done: %a = load volatile i64, ptr @log  %b = load volatile i64, ptr @count",
        "%sum = add i64 %a, %b  ret i64 %sum }",
        '!0 = !{!"branch_weights", i32 1, i32 999}',
    ]
)


def test_each_path_keeps_its_effects(toolchain: Toolchain) -> None:
    driver = (
        '#include <stdio.h>\nlong f(long);\nint main(void) { for (int n = 0; n < 5; n++) printf("%ld ", f(7 * n)); }'
    )
    main = toolchain.gcc(toolchain.file(".c", driver))
    assert toolchain.run(toolchain.link(toolchain.compile(MODULE), main)) == "1235 1236 1237 1238 0 "


def test_the_tail_is_written_once(host: Toolchain) -> None:
    assert host.translate(MODULE, emit="asm").decode().count("1234") == 1
