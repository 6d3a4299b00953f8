"""A constant that takes several instructions is made once for its users in a block."""

from tests.toolchain import Toolchain


def test_a_constant_is_made_once_before_its_first_user(toolchain: Toolchain) -> None:
    module = """
    define i32 @f(i32 %x, i32 %y) {
      %first = xor i32 %x, 305397761
      %product = mul i32 %first, %y
      %second = and i32 %product, 305397761
      ret i32 %second
    }
    """
    text = toolchain.translate(module, emit="asm").decode()
    assert text.count({"aarch64": "movk", "sparc64": "sethi"}[toolchain.target]) == 1
