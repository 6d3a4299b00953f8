"""Loops on 8-bit counters that may wrap make as many trips as they should, once repeated or vectorised."""

from itertools import product

from tests.toolchain import Toolchain

# LLVM's predicate, and the same in C.
TESTS = {
    "ne": "i != j",
    "ult": "i < j",
    "ule": "i <= j",
    "slt": "(signed char)i < (signed char)j",
    "sle": "(signed char)i <= (signed char)j",
}
STEPS = [(1, 0), (3, 0), (0, -1), (0, -4), (1, -1), (-2, 0)]
FACTORS = [1, 3]  # a plain sum is vectorised, and a hash repeated

LOOP = """
define i32 @{name}(i8 %from, i8 %to) {{
entry:
  br label %loop
loop:
  %i = phi i8 [ %from, %entry ], [ %next_i, %loop ]
  %j = phi i8 [ %to, %entry ], [ %next_j, %loop ]
  %hash = phi i32 [ 1, %entry ], [ %next_hash, %loop ]
  %wide = zext i8 %i to i32
  %scaled = mul i32 %hash, {factor}
  %odd = or i32 %wide, 1
  %next_hash = add i32 %scaled, %odd
  %next_i = add i8 %i, {rise}
  %next_j = add i8 %j, {fall}
  %more = icmp {predicate} i8 %next_i, %next_j
  br i1 %more, label %loop, label %done
done:
  ret i32 %next_hash
}}
"""
DRIVER = """
#include <stdio.h>
/* Those that would never end are not called. */
#define CHECK(name, test, rise, fall, factor)                                          \\
  for (int from = 0; from < 256; from += 17) for (int to = 0; to < 256; to++) {        \\
    unsigned name(unsigned char, unsigned char), hash = 1, trips = 0;                  \\
    unsigned char i = from, j = to;                                                    \\
    do hash = hash * factor + (i | 1), i += rise, j += fall; while (test && ++trips < 300); \\
    if (trips < 300 && name(from, to) != hash) printf(#name "(%d, %d)\\n", from, to);   \\
  }
int main(void) {
"""


def test_narrow_counters(host: Toolchain) -> None:
    module, driver = "", DRIVER
    for (predicate, test), (rise, fall), factor in product(TESTS.items(), STEPS, FACTORS):
        name = f"{predicate}_{rise % 256}_{fall % 256}_{factor}"
        module += LOOP.format(name=name, predicate=predicate, rise=rise, fall=fall, factor=factor)
        driver += f"CHECK({name}, {test}, {rise}, {fall}, {factor})\n"
    changed = set()

    def note(stage: str, function) -> None:
        if stage == "repeat" and sum(block in block.succs for block in function.body.blocks) > 1:
            changed.add(function.name)

    built = host.file(".o", host.translate(module, watch=note))
    assert host.run(host.link(built, host.gcc(host.file(".c", driver + "}")))) == ""
    assert len(changed) == 52  # all but those whose counter runs away from an ordering's limit
