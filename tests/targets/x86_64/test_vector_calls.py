"""Vectors of odd shapes travel as they do in LLVM's code, whichever side Lowtide compiles."""

import pytest

from tests.toolchain import Toolchain, run_tool

SHAPES = "2xi1 8xi1 1xi8 3xi8 17xi8 12xi16 4xi24 6xi32 3xi64 2xi128 3xfloat 5xfloat 8xfloat 3xdouble 8xdouble".split()
SHAPES += "32xi1 64xi1 2xfp128 3xfp128 2xi8 2xfloat 16xi8 4xi32 2xdouble".split()


def sides() -> tuple[str, str]:
    callees, callers = [], ["define i32 @main() {", "%all0 = and i1 true, true"]
    for n, shape in enumerate(SHAPES):
        count, element = shape.split("x")
        vector, point = f"<{count} x {element}>", "" if element[0] == "i" else ".0"
        lanes = [f"{element} {k % 2 if element == 'i1' else k + 1}{point}" for k in range(int(count))]
        if element == "fp128":
            lanes = [f"fp128 0xL{0x3FFF + k:020X}{0:012X}" for k in range(int(count))]
        value = "<" + ", ".join(lanes) + ">"
        callees.append(f"define {vector} @second{n}({vector} %a, {vector} %b) {{ ret {vector} %b }}")
        callers.insert(0, f"declare {vector} @second{n}({vector}, {vector})")
        callers += [
            f"%got{n} = call {vector} @second{n}({vector} zeroinitializer, {vector} {value})",
            f"%same{n} = {'fcmp oeq' if point else 'icmp eq'} {vector} %got{n}, {value}",
            f"%right{n} = call i1 @llvm.vector.reduce.and.v{count}i1(<{count} x i1> %same{n})",
            f"%all{n + 1} = and i1 %all{n}, %right{n}",
        ]
    callers += [f"%status = select i1 %all{len(SHAPES)}, i32 0, i32 1", "ret i32 %status", "}"]
    return "\n".join(callees), "\n".join(callers)


@pytest.mark.parametrize("ours", [0, 1], ids=["callee", "caller"])
def test_against_llvm(tmp_path, level, ours):
    toolchain, modules = Toolchain("x86_64", tmp_path), sides()
    theirs = toolchain.file(".o")
    flags = [f"-mtriple={toolchain.triple}", "-relocation-model=pic", "-filetype=obj"]
    run_tool("llc-19", *flags, toolchain.file(".ll", modules[1 - ours]), "-o", theirs)
    assert toolchain.run(toolchain.link(theirs, toolchain.compile(modules[ours], level=level))) == ""
