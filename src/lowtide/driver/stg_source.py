"""Make a source of a program of STG that is in memory."""

from collections.abc import Callable

from lowtide.driver.sources import InMemory, Optimising
from lowtide.frontends.cmm import program as cmm
from lowtide.frontends.stg import syntax as s
from lowtide.frontends.stg.generate import generate
from lowtide.frontends.stg.simplify import simplify
from lowtide.opt import inline
from lowtide.support.errors import Place


def stg_source(
    name: str,
    program: s.Program,
    fingerprint: Callable[[], str],
    locate: Callable[[str], Place | None] = lambda _: None,
    to_cmm: Callable[[s.Program], cmm.Module] = generate,
) -> InMemory:
    """The source is simplified when it is optimised, unless GHC has already done that."""

    def optimise(how: Optimising) -> InMemory:
        simplified = program if inline.NAME in how.disabled else simplify(program, how.fuel)
        return InMemory(name, lambda _: to_cmm(simplified), fingerprint, locate)

    return InMemory(
        name, lambda _: to_cmm(program), fingerprint, locate, optimise=None if program.is_for_ghc else optimise
    )
