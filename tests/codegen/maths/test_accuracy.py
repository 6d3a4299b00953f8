"""The approximations keep within their measured errors, and give one answer in a scalar and in any lane of a vector.

With LOWTIDE_DENSITY=600 and pytest's `-s`, these measure the errors that the manual states.
"""

import os
from pathlib import Path

import pytest

from lowtide.ir import ops
from lowtide.ir.module import Function
from tests.toolchain import HOST, Toolchain

ERRORS = dict.fromkeys(ops.APPROXIMATE_MATHS, 2.5) | dict.fromkeys(["exp", "exp2", "exp10", "expm1", "pow"], 1.5)
BINARY = ("pow", "atan2")


def kernel(name: str, type_: str, label: str, lanes: int) -> str:
    """A function that applies another to each of some neighbouring elements, which the optimiser packs in a vector."""
    lines = [f"define void @{name}_{type_}_{label}(ptr noalias %x, ptr noalias %y, ptr noalias %r) {{"]
    for lane in range(lanes):
        lines += [f"%p{array}{lane} = getelementptr {type_}, ptr %{array}, i64 {lane}" for array in "xyr"]
        lines += [f"%{array}{lane} = load {type_}, ptr %p{array}{lane}" for array in "xy"]
        arguments = ", ".join(f"{type_} %{array}{lane}" for array in ("xy" if name in BINARY else "x"))
        lines.append(f"%r{lane} = call afn {type_} {callee(name, type_)}({arguments}) memory(none)")
        lines.append(f"store {type_} %r{lane}, ptr %pr{lane}")
    return "\n".join([*lines, "ret void", "}"])


def callee(name: str, type_: str) -> str:
    return f"@{name}f" if type_ == "float" else f"@{name}"


def module(names: list[str], lanes: int) -> str:
    parts = []
    for name in names:
        for type_ in ("float", "double"):
            parts.append(f"declare {type_} {callee(name, type_)}({', '.join([type_] * (1 + (name in BINARY)))})")
            parts += [kernel(name, type_, "one", 1), kernel(name, type_, "many", lanes)]
    return "\n".join(parts)


def check(toolchain: Toolchain, names: list[str], lanes: int, density: int) -> None:
    text = module(names, lanes)
    listed = " ".join(f"X({name}, {1 + (name in BINARY)}, {ERRORS[name]})" for name in names)
    harness = toolchain.gcc(Path(__file__).with_name("accuracy.c"), f"-DFUNCTIONS={listed}", f"-DLANES={lanes}")
    vectorised = set()

    def watch(stage: str, function: Function) -> None:
        if stage == "slp" and any(node.op in ops.MATHS_NAMES and node.type.is_vector for node in function.body.nodes()):
            vectorised.add(function)

    program = toolchain.link(harness, toolchain.file(".o", toolchain.translate(text, watch=watch)))
    assert len(vectorised) == (0 if toolchain.target == "sparc64" else 2 * len(names))
    print(toolchain.run(program, os.environ.get("LOWTIDE_DENSITY", str(density))))


@pytest.mark.skipif(HOST != "x86_64", reason="these are processors of x86-64")
@pytest.mark.parametrize("cpu", ["baseline", "x86-64-v3"])
def test_every_function(host: Toolchain, cpu: str) -> None:
    host.use_cpu(cpu)
    check(host, list(ERRORS), 4, 2)


@pytest.mark.skipif(HOST != "x86_64", reason="this is a processor of x86-64")
def test_with_the_instructions_that_only_vectors_have(host: Toolchain) -> None:
    host.use_cpu("znver4")
    check(host, ["exp", "expm1", "log", "log1p", "pow", "cos"], 16, 2)


@pytest.mark.parametrize("target", ["aarch64", "sparc64"])
def test_on_other_targets(target: str, tmp_path: Path) -> None:
    check(Toolchain(target, tmp_path), ["exp", "log1p", "pow", "sin", "tanh"], 4, 1)
