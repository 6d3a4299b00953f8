"""Making join points and static closures leaves a program well formed, and meaning what it did."""

import itertools

import pytest

from lowtide.frontends.stg import syntax as s
from lowtide.frontends.stg.printer import print_program
from lowtide.frontends.stg.reader import read_program
from lowtide.frontends.stg.tidy import tidy
from tests.frontends.stg.evaluator import Evaluator
from tests.frontends.stg.random_programs import program_and_output
from tests.toolchain import seeds


@pytest.mark.parametrize("seed", seeds(3))
def test_a_random_program_means_the_same_after_tidying(seed: int) -> None:
    (program, output), numbers = program_and_output(seed), itertools.count()
    closures = print_program(program).count("let ")
    for _, code in list(program.bindings):
        if isinstance(code, s.Lambda):
            program.bindings += tidy(code, lambda: f"Main_{next(numbers)}")
    text = print_program(program)
    assert text.count("let ") < closures
    assert Evaluator(read_program(text, "tidied.stg")).run() == output
