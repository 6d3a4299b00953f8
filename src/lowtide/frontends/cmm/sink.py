"""Put each load off until its value is needed, so that paths which do not need it do not pay for it.

A closure's code starts by loading all its free variables, and an alternative all its constructor's fields.
The graph pins loads, so they move here. Needs the stack laid out: then no local outlives a call.
"""

from typing import Final

from lowtide.frontends.cmm import program as p
from lowtide.frontends.cmm.dataflow import Forward
from lowtide.frontends.cmm.expressions import Global, Load, Local, Region, parts
from lowtide.frontends.cmm.liveness import locals_read, locals_written
from lowtide.frontends.cmm.program import Block, Procedure, Simple, Statement
from lowtide.frontends.cmm.registers import TABLE_OFFSETS

MOST_WAITING: Final = 24  # which keeps the pass linear

Waiting = tuple[p.Assign, ...]


class Sinker(Forward[Waiting]):
    def __init__(self, procedure: Procedure) -> None:
        super().__init__(procedure, ())
        self._touched: dict[p.Assign, tuple[int, int]] = {}  # the locals that each load reads, and writes

    def join(self, first: Waiting, second: Waiting) -> Waiting:
        return tuple(load for load in first if load in second)

    def bridge(self, leaving: Waiting, arriving: Waiting, successor: Block) -> list[Simple]:
        return [p.Assign(load.register, load.value) for load in leaving if load not in arriving]

    def step(self, statement: Statement, fact: Waiting) -> tuple[list[Statement], Waiting]:
        due: list[Statement] = []
        if fact:
            read, written = locals_read(statement), locals_written(statement)
            waiting = []
            for load in fact:
                inputs, output = self._touched[load]
                if output & (read | written) or inputs & written or _may_overwrite(statement, load):
                    due.append(p.Assign(load.register, load.value))
                else:
                    waiting.append(load)
            fact = () if isinstance(statement, p.Transfer) else tuple(waiting)
        if isinstance(statement, p.Assign) and len(fact) < MOST_WAITING and self._may_wait(statement):
            return due, (*fact, statement)
        return [*due, statement], fact

    def _may_wait(self, statement: p.Assign) -> bool:
        value = statement.value
        if not isinstance(value, Load) or not isinstance(statement.register, Local):
            return False
        if any(isinstance(part, (Global, Load)) for part in parts([value.address])):
            return False
        self._touched[statement] = locals_read(statement), locals_written(statement)
        return self.may_rewrite(statement)


def _may_overwrite(statement: Statement, load: p.Assign) -> bool:
    assert isinstance(load.value, Load)
    region = load.value.region
    if region is Region.FIELDS:
        return False
    if isinstance(statement, p.Store):
        return statement.region is region or Region.ANY in (region, statement.region)
    if isinstance(statement, p.Assign):
        return region is Region.ANY and statement.register in TABLE_OFFSETS
    return isinstance(statement, (p.ForeignCall, p.Primitive))
