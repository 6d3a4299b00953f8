"""In optimised code a variable is right or else optimised out, and `-g` changes no instruction."""

import io
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile

from lowtide.driver.compilation import Options, compile_inputs
from lowtide.support.inputs import Input
from tests.debugging.debugger import SAMPLES, stopped_at, trace, verify
from tests.reading import PADDING
from tests.toolchain import FRONT_END_FLAGS, HOST, Toolchain, run_tool

SOURCE = SAMPLES / "optimised.c"
# These have variables in memory, which holds anything at first. LLVM's optimiser leaves stale records for them.
LAST_DECLARATIONS = {"in_memory": 70, "names": 98, "moved": 106}

States = dict[tuple[str, int], list[dict[str, str]]]


@pytest.fixture(scope="module")
def truth(tmp_path_factory: pytest.TempPathFactory) -> States:
    """For each function and line, what the variables are ever seen to hold there, in clang's own unoptimised build."""
    host = Toolchain(HOST, tmp_path_factory.mktemp("truth"))
    run_tool("clang-19", "-g", "-gdwarf-4", SOURCE, "-o", program := host.file(""))
    states: States = {}
    for function, line, variables in trace(host, program):
        states.setdefault((function, line), []).append(variables)
    return states


def check_each_instruction(toolchain: Toolchain, level: int, truth: States) -> set[str]:
    """Check that every frame shows a state that its line really has. Gives the variables that are ever shown."""
    text = toolchain.clang(SOURCE, *FRONT_END_FLAGS[level], "-g")
    if toolchain.target == HOST:  # so that both ways of reading are tried
        text += PADDING
    verify(program := toolchain.link(toolchain.compile(text, level=level)))
    shown = set()
    for function, line, variables in trace(toolchain, program):
        if function in LAST_DECLARATIONS and (level == 1 or line <= LAST_DECLARATIONS[function]):
            continue
        states = truth.get((function, line), [{}])
        assert any(variables.items() <= state.items() for state in states), (function, line, variables)
        shown |= {name.partition(":")[0] for name in variables}
    return shown


def test_values_are_never_stale(toolchain: Toolchain, truth: States) -> None:
    shown = check_each_instruction(toolchain, 2, truth)
    assert shown >= set("a b ratio flag sum constant both value factor product i total j left kept h".split())


def test_values_that_llvm_has_optimised(host: Toolchain, truth: States) -> None:
    assert check_each_instruction(host, 1, truth) >= set("a b sum constant both product i total left h".split())


def test_an_inlined_call_has_a_frame(host: Toolchain) -> None:
    program = host.link(host.compile_source(SOURCE, 2, "-g"))
    frames = stopped_at(host, program, "optimised.c:15", "backtrace 2", "info locals").splitlines()
    assert frames[0].startswith("#0  scale (value=") and "factor=3" in frames[0]
    assert "straight (a=4" in frames[1] and frames[1].endswith("optimised.c:23")
    assert frames[-1] == "product = -15"


def test_an_address_and_a_slot_that_loses_its_last_store(host: Toolchain) -> None:
    program = host.link(host.compile_source(SOURCE, 2, "-g"))
    shown = stopped_at(host, program, "optimised.c:100", "info locals", "next", "output until_cleared")
    assert '"tide"\nuntil_cleared = 41\n' in shown and shown.endswith("<optimized out>")


def test_a_line_of_pure_arithmetic_takes_a_breakpoint(host: Toolchain) -> None:
    program = host.link(host.compile_source(SOURCE, 2, "-g"))
    assert "optimised.c:14" in stopped_at(host, program, "optimised.c:14", "backtrace 1")


def loaded_contents(object_: bytes) -> list[tuple[str, bytes]]:
    return [(each.name, each.data()) for each in ELFFile(io.BytesIO(object_)).iter_sections() if each["sh_flags"] & 2]


@pytest.mark.parametrize("source", [SOURCE, SAMPLES / "classes.cpp"], ids=lambda path: path.name)
def test_the_code_is_the_same(toolchain: Toolchain, source: Path) -> None:
    for level in 0, 2:
        texts = [toolchain.clang(source, *FRONT_END_FLAGS[level], flag) for flag in ("-g0", "-g")]
        plain, described = (loaded_contents(toolchain.translate(text, level=level)) for text in texts)
        assert plain == described


def test_workers_describe_alike(host: Toolchain) -> None:
    inputs = [Input("a.ll", host.clang(SOURCE, *FRONT_END_FLAGS[2], "-g"))]
    assert compile_inputs(inputs, Options(jobs=1))[0] == compile_inputs(inputs, Options(jobs=2))[0]
