"""Walk and edit a procedure's blocks."""

from collections.abc import Callable
from typing import TypeVar

from lowtide.frontends.cmm import program as p
from lowtide.frontends.cmm.expressions import Expression, Register
from lowtide.frontends.cmm.program import Block, Procedure, Simple, Statement
from lowtide.ir import walks

Total = TypeVar("Total")


def successors(block: Block) -> list[Block]:
    """The blocks that this one may jump to, without repeats."""
    end = block.end
    if isinstance(end, p.Goto):
        return [end.target]
    if isinstance(end, p.Branch):
        return [end.if_true] if end.if_true is end.if_false else [end.if_true, end.if_false]
    if isinstance(end, p.Call):
        return [end.successor]
    if isinstance(end, p.Switch):
        return list(dict.fromkeys([end.default, *end.cases.values()]))
    if isinstance(end, p.StackCheck):
        return [end.enough, end.overflow]
    return [end.returns_to] if isinstance(end, p.Transfer) and end.returns_to is not None else []


def retarget(block: Block, instead: dict[Block, Block]) -> None:
    """Send some of a block's edges elsewhere."""
    end = block.end
    if isinstance(end, p.Goto):
        end.target = instead.get(end.target, end.target)
    elif isinstance(end, p.Branch):
        end.if_true, end.if_false = instead.get(end.if_true, end.if_true), instead.get(end.if_false, end.if_false)
    elif isinstance(end, p.Call):
        end.successor = instead.get(end.successor, end.successor)
    elif isinstance(end, p.Switch):
        end.cases = {value: instead.get(target, target) for value, target in end.cases.items()}
        end.default = instead.get(end.default, end.default)
    elif isinstance(end, p.StackCheck):
        end.enough, end.overflow = instead.get(end.enough, end.enough), instead.get(end.overflow, end.overflow)


def split_edges(block: Block, bodies: dict[Block, list[Simple]]) -> None:
    """Put a new block, with the given statements, on the edge to each of some successors."""
    retarget(block, {successor: Block(body, p.Goto(successor)) for successor, body in bodies.items()})


def post_order(procedure: Procedure) -> list[Block]:
    """The reachable blocks, each after its successors, except round a loop."""
    return walks.post_order([procedure.entry], successors)


def predecessors(blocks: list[Block]) -> dict[Block, list[Block]]:
    return walks.predecessors(blocks, successors)


def components(procedure: Procedure) -> list[list[Block]]:
    """The strongly connected components of the blocks, each after those that it leads to."""
    return walks.strong_components([procedure.entry], successors)


def fold_statements(procedure: Procedure, add: Callable[[Total, Statement], Total], total: Total) -> Total:
    """Visit all statements, endings too, from the entry onwards."""
    for block in reversed(post_order(procedure)):
        for statement in block.body:
            total = add(total, statement)
        total = add(total, block.end)
    return total


def operands(statement: Statement) -> list[Expression]:
    """The expressions that a statement evaluates, leaving out those of a call's detour."""
    if isinstance(statement, (p.Assign, p.Switch)):
        return [statement.value]
    if isinstance(statement, p.Store):
        return [statement.address, statement.value]
    if isinstance(statement, p.Branch):
        return [statement.condition]
    if isinstance(statement, p.Transfer):
        return [statement.target, *statement.registers]
    if isinstance(statement, (p.Jump, p.Call)):
        jump = statement.jump if isinstance(statement, p.Call) else statement
        return [jump.target, *(argument for argument in jump.arguments if argument is not None), *jump.frame]
    if isinstance(statement, p.Return):
        return statement.values
    if isinstance(statement, p.Retry):
        return [statement.collector, *statement.call.results]
    if isinstance(statement, p.ForeignCall):
        return [statement.target, *statement.arguments]
    return statement.arguments if isinstance(statement, p.Primitive) else []


def assigned(statement: Statement) -> list[Register]:
    """The registers that a statement writes."""
    if isinstance(statement, p.Assign):
        return [statement.register]
    if isinstance(statement, (p.ForeignCall, p.Primitive)) and statement.result is not None:
        return [statement.result]
    return list(statement.results) if isinstance(statement, p.Call) else []
