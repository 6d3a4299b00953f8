"""Random STG agrees with the reference evaluator, under collector stress. LOWTIDE_SEEDS=FIRST:END tries more."""

import pytest

from lowtide.frontends.stg.printer import print_program
from lowtide.targets import NAMES
from tests.frontends.stg.random_programs import program_and_output
from tests.runtime.building import Program
from tests.toolchain import Toolchain, seeds


@pytest.mark.parametrize("seed", seeds(3))
def test_a_random_program_prints_what_the_evaluator_does(seed: int, tmp_path) -> None:
    """Each seed has one target and one level, in turn."""
    program, output = program_and_output(seed)
    toolchain, level = Toolchain(NAMES[seed % len(NAMES)], tmp_path), (2, 0, 2, 1)[seed // len(NAMES) % 4]
    built = Program(toolchain, "random.stg", print_program(program), level)
    assert built.output(gc_stress=True) == built.output() == output
