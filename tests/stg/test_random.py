"""Random STG agrees with the reference evaluator, under collector stress. LOWTIDE_SEEDS=FIRST:END tries more."""

import pytest

from lowtide.stg.printer import print_program
from lowtide.targets import NAMES
from tests.stg.random_programs import program_and_output
from tests.stg.running import as_executable
from tests.toolchain import Toolchain, seeds


@pytest.mark.parametrize("seed", seeds(6))
def test_a_random_program_prints_what_the_evaluator_does(seed: int, tmp_path) -> None:
    """Each seed has one target and one level, in turn."""
    program, output = program_and_output(seed)
    toolchain, level = Toolchain(NAMES[seed % len(NAMES)], tmp_path), "2021"[seed // len(NAMES) % 4]
    source = toolchain.file(".stg", print_program(program))
    assert as_executable(toolchain, source, "--gc-stress", f"-O{level}") == output
