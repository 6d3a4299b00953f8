"""A long block is ordered so that it needs few registers, and still does the same."""

from tests.toolchain import Toolchain

TERMS = 40


def products_of_one_value() -> str:
    """Each product is older than the sum that it joins, so the plain order makes them all first."""
    products = [f"%p{n} = mul i64 %x, {1000003 * (n + 7) + 2}\n  %q{n} = xor i64 %p{n}, %y" for n in range(TERMS)]
    sums = [f"%t{n} = mul i64 %s{n}, %y\n  %s{n + 1} = add i64 %q{n}, %t{n}" for n in range(TERMS)]
    body = "\n  ".join([*products, "%s0 = add i64 %x, %y", *sums])
    return f"define i64 @f(i64 %x, i64 %y) {{\n  {body}\n  ret i64 %s{TERMS}\n}}\n"


def test_the_deeper_operand_goes_first(tmp_path) -> None:
    assert "%rsp" not in Toolchain("x86_64", tmp_path).translate(products_of_one_value(), emit="asm").decode()


def test_the_result_is_the_same(toolchain: Toolchain) -> None:
    x, y = 12345, 6789
    total = x + y
    for n in range(TERMS):
        total = ((x * (1000003 * (n + 7) + 2) ^ y) + total * y) % 2**64
    main = f"unsigned long f(long, long); int main(void) {{ return f({x}, {y}) != {total}ul; }}"
    program = toolchain.link(toolchain.compile(products_of_one_value()), toolchain.gcc(toolchain.file(".c", main)))
    assert toolchain.run(program) == ""
