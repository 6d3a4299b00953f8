"""The most used slots of a large frame get the short offsets."""

import re

import pytest

from tests.toolchain import run_tool

SLOTS = 60
FUNCTION = "define void @f() {attributes} {{\n{slots}\n{stores}\n  ret void\n}}"


@pytest.mark.parametrize("attributes", ["", '"frame-pointer"="all"'])
@pytest.mark.parametrize("busiest", [0, SLOTS - 1])
def test_busiest_slot_has_a_short_offset(host, attributes, busiest):
    slots = "\n".join(f"  %s{n} = alloca i64" for n in range(SLOTS))
    stores = [f"  store volatile i64 1, ptr %s{n}" for n in range(SLOTS)]
    stores += [f"  store volatile float 1.0, ptr %s{busiest}"] * 3
    module = FUNCTION.format(attributes=attributes, slots=slots, stores="\n".join(stores))
    listing = run_tool("objdump", "-d", host.compile(module))
    offsets = re.findall(r"movss +%xmm\d,-?(\w*)\(%r[sb]p\)", listing)
    assert len(offsets) == 3 and all(int(offset or "0", 16) < 128 for offset in offsets)
