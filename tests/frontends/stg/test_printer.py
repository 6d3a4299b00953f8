"""What the printer writes, the reader reads as the same program."""

import pytest

from lowtide.cli import ghc
from lowtide.frontends.stg import syntax as s
from lowtide.frontends.stg.from_ghc import read_export
from lowtide.frontends.stg.printer import print_program
from lowtide.frontends.stg.reader import read_program
from lowtide.frontends.stg.spelling import POINTER
from tests.frontends.stg.evaluator import Evaluator
from tests.frontends.stg.random_programs import program_and_output
from tests.toolchain import ROOT, seeds


def test_every_form_is_printed_as_it_was_written() -> None:
    text = (ROOT / "tests/frontends/stg/forms.stg").read_text()
    assert print_program(read_program(text, "forms.stg")) == text.partition("\n")[2]


@pytest.mark.parametrize("seed", seeds(2))
def test_a_random_program_means_the_same_after_printing(seed: int) -> None:
    program, output = program_and_output(seed)
    text = print_program(program)
    again = read_program(text, "random.stg")
    assert print_program(again) == text
    assert Evaluator(again).run() == output


def test_names_are_made_legal_and_distinct() -> None:
    names = ["$wgo", "sat", "sat", "sat_2", "case", "_", "", "Data.Map.insert", "Upper", "2x", "<$>", "x#"]
    parameters, type_ = [s.Variable(name, POINTER) for name in names], s.DataType("(,)", "pair")
    type_.constructors.append(s.Constructor("ghc-prim:GHC.Tuple.(,)", "pair", type_, 0, [POINTER] * len(names)))
    code = s.Lambda(parameters, s.Construct(type_.constructors[0], list(parameters)))
    text = print_program(s.Program("main:Main", [], [(s.Variable("sat", POINTER, symbol="r1x"), code)]))
    [(variable, again)] = read_program(text, "odd.stg").bindings
    assert again.body.arguments == again.parameters and len(again.parameters) == len(names)
    assert (variable.symbol, again.body.constructor.name) == ("r1x", "ghc-prim:GHC.Tuple.(,)")


def test_what_ghc_exports_passes_the_checker_and_reads_back(tmp_path, monkeypatch) -> None:
    """The constructors of this module are also functions, whose parameters GHC names alike, whatever they hold."""
    monkeypatch.chdir(tmp_path)
    source = str(ROOT / "tests/frontends/stg/haskell/Shapes.hs")
    assert ghc.main(["-v0", "-O", "-c", source, "-outputdir", ".", "-keep-tmp-files", "-tmpdir", "."]) == 0
    [export] = tmp_path.glob("*/*.json")
    text = print_program(read_export(export.read_text(), export.name))
    assert text.startswith("module Shapes [ghc")
    assert print_program(read_program(text, "Shapes.stg")) == text
