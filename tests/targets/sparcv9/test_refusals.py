"""What SPARC cannot do is refused by name, at the function that needs it."""

import pytest

from lowtide.support.errors import InputError
from tests.toolchain import Toolchain


@pytest.mark.parametrize("type_", ["half", "x86_fp80"])
def test_a_float_that_it_cannot_compute_with(tmp_path, level, type_):
    module = f"define {type_} @square({type_} %x) {{\n  %y = fmul {type_} %x, %x\n  ret {type_} %y\n}}\n"
    with pytest.raises(InputError, match=f"(?s):1:.*{type_} is not supported on sparc64"):
        Toolchain("sparc64", tmp_path).compile(module, level=level)
