"""Finding the triple in bitcode."""

import random

from lowtide.frontends.llvm.bitstream import triple_of
from tests.toolchain import Toolchain, run_tool

TRIPLE = "aarch64-unknown-linux5.10.0-musl"


def test_whole_and_damaged(host: Toolchain) -> None:
    source = host.file(".ll", f'target triple = "{TRIPLE}"\n$c = comdat any\n@c = global i32 1, comdat\n')
    run_tool("llvm-as-19", source, "-o", output := host.file(".bc"))
    bitcode, rng = output.read_bytes(), random.Random(1)
    assert triple_of(bitcode) == TRIPLE
    assert {triple_of(bitcode[:length]) for length in range(0, len(bitcode), 7)} == {"", TRIPLE}
    for _ in range(300):
        at = rng.randrange(4, len(bitcode))
        assert isinstance(triple_of(bitcode[:at] + rng.randbytes(4) + bitcode[at + 4 :]), str)
