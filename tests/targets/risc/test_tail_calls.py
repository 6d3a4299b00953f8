"""Guaranteed tail calls between functions with different stack arguments give what they give on this machine."""

import pytest

from tests.toolchain import Toolchain

# Each function's types besides its counter.
SIGNATURES = [["i64"], ["i64", "double"] * 11, ["i8", "float", "i128", "i32"] * 5, ["double"] * 3, ["i64"] * 40]
PRINT = """
@format = private constant [5 x i8] c"%ld\\0A\\00"
declare i32 @printf(ptr, ...)
"""


def conversion(source: str, to: str) -> str:
    if "double" in (source, to) or "float" in (source, to):
        return "fptosi" if to == "i64" else "sitofp"
    return "bitcast" if source == to else "trunc" if int(source[1:]) > int(to[1:]) else "sext"


def link_in_ring(index: int) -> str:
    """Digest the arguments, and pass values made from the digest to the next function: every other one indirectly."""
    after = (index + 1) % len(SIGNATURES)
    mine, theirs = SIGNATURES[index], SIGNATURES[after]
    lines = ["%digest0 = add i64 %count, 0"]
    for n, type_ in enumerate(mine):
        lines += [
            f"%wide{n} = {conversion(type_, 'i64')} {type_} %a{n} to i64",
            f"%scaled{n} = mul i64 %digest{n}, 31",
            f"%digest{n + 1} = add i64 %scaled{n}, %wide{n}",
        ]
    lines += ["%finished = icmp eq i64 %count, 0", "br i1 %finished, label %done, label %again"]
    lines += ["done:", f"ret i64 %digest{len(mine)}", "again:", f"%seed = urem i64 %digest{len(mine)}, 65521"]
    for n, type_ in enumerate(theirs):
        lines += [f"%next{n} = add i64 %seed, {n}", f"%b{n} = {conversion('i64', type_)} i64 %next{n} to {type_}"]
    arguments = ", ".join(f"{type_} %b{n}" for n, type_ in enumerate(theirs))
    lines += [
        "%less = sub i64 %count, 1",
        f"%callee = load volatile ptr, ptr @pointer{index}",
        f"%rest = musttail call tailcc i64 {'%callee' if index % 2 else f'@link{after}'}(i64 %less, {arguments})",
        "ret i64 %rest",
    ]
    parameters = ", ".join(f"{type_} %a{n}" for n, type_ in enumerate(mine))
    head = (
        f"@pointer{index} = global ptr @link{after}\ndefine tailcc i64 @link{index}(i64 %count, {parameters}) noinline"
    )
    return "\n".join([head + " {", *lines, "}\n"])


# Were the stack to grow, 100,000 calls would overflow it. Each run ends in a different function.
RING = f"""{PRINT}
{"".join(map(link_in_ring, range(len(SIGNATURES))))}
define i32 @main() personality ptr @__gcc_personality_v0 {{
entry:
  %kept = alloca i64
  store volatile i64 100000, ptr %kept
  br label %again
again:
  %count = load volatile i64, ptr %kept
  %digest = CALL
returned:
  call i32 (ptr, ...) @printf(ptr @format, i64 %digest)
  %more = add i64 %count, 1
  store volatile i64 %more, ptr %kept
  %finished = icmp eq i64 %more, 100005
  br i1 %finished, label %done, label %again
done:
  ret i32 0
PAD
}}
declare i32 @__gcc_personality_v0(...)
"""
START = f"tailcc i64 @link1(i64 %count, {', '.join(['i64 1, double 2.0'] * 11)})"
BY_CALL = RING.replace("CALL", f"call {START}\nbr label %returned").replace("PAD", "")
BY_INVOKE = RING.replace("CALL", f"invoke {START} to label %returned unwind label %pad").replace(
    "PAD", "pad:\n%caught = landingpad { ptr, i32 } cleanup\nret i32 1"
)


@pytest.mark.parametrize(("text", "level"), [(BY_CALL, 0), (BY_CALL, 2), (BY_INVOKE, 2)], ids=["O0", "O2", "invoke"])
def test_a_ring_of_tail_calls(toolchain: Toolchain, host: Toolchain, text: str, level: int) -> None:
    printed = toolchain.execute(text, level=level)
    assert len(set(printed.split())) == len(SIGNATURES)
    assert printed == host.execute(BY_CALL, level=0)
