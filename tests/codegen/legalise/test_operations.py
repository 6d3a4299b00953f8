"""Each of legalisation's rules is a refinement, in the way that the optimiser's are."""

import pytest

from lowtide.codegen.legalise.operations import CLEAN_UPS, EXPANSIONS, IDIOMS
from lowtide.ir.types import I1, I8, I16, I32, I64
from lowtide.rules.syntax import expand_groups
from tests.opt.test_rewrites import check, only_rule

LINES = [line for table in (IDIOMS, EXPANSIONS, CLEAN_UPS) for lines in table.lines.values() for line in lines]


@pytest.mark.parametrize("text", sorted({text for line in LINES for text in expand_groups(line)}), ids=lambda t: t[:90])
def test_rule_is_a_refinement(text: str) -> None:
    check(only_rule(text), (I1, I8, I16, I32, I64))
