"""Turn a chain of tests of one integer against constants into a switch, which may become a table or a test of bits.

Linear in the graph.
"""

from typing import Final

from lowtide.analysis.dominators import dominators_of
from lowtide.ir import cfg, ops
from lowtide.ir.attributes import Cases
from lowtide.ir.graph import Block, Graph, Node
from lowtide.ir.module import Function
from lowtide.opt.context import Context

FEWEST_CASES: Final = 3
FEWEST_SCATTERED_CASES: Final = 5  # if they do not all go to one block


class _Test:
    """A block's terminator, seen as a switch: where each of some values of `subject` goes, and where the rest do."""

    def __init__(self, subject: Node, cases: dict[int, Block], rest: Block) -> None:
        self.subject = subject
        self.cases = cases
        self.rest = rest


def form_switches(function: Function, context: Context) -> bool:
    graph = function.body
    if len(graph.blocks) <= FEWEST_CASES:
        return False
    absorbed: set[Block] = set()
    for block in dominators_of(graph).order:
        test = None if block in absorbed else _test_in(block)
        if test is not None:
            passed, chain = _extend(block, test)
            if chain and _is_worth_it(test) and context.fuel.spend():
                _replace_ending(graph, block, test, passed)
                absorbed.update(chain)
    if absorbed:
        cfg.remove_unreachable(graph)
    return bool(absorbed)


def _test_in(block: Block) -> _Test | None:
    """A block's terminator as a test, if it is one. One that has branch weights is not, since they would be lost."""
    end, succs = block.terminator, block.succs
    if end.op == ops.SWITCH and not isinstance(end.aux, Cases) and 0 not in end.cases.values():
        return _Test(end.inputs[0], {value: succs[index] for value, index in end.cases.items()}, succs[0])
    if end.op == ops.BRANCH and end.aux is None and end.inputs[0].op in (ops.EQ, ops.NE):
        subject, value = end.inputs[0].inputs
        if_equal, otherwise = succs if end.inputs[0].op == ops.EQ else succs[::-1]
        if value.op == ops.CONST and subject.type.is_integer and subject.type.bits <= 64:
            return _Test(subject, {value.value: if_equal}, otherwise)
    return None


def _extend(block: Block, test: _Test) -> tuple[dict[Block, list[Node]], list[Block]]:
    """Add the tests that follow to `test`. Gives what each destination's phis take, and the blocks that it absorbed."""
    passed = {succ: cfg.incoming(succ, block) for succ in block.succs}
    chain: list[Block] = []
    while True:
        link = test.rest
        is_bare = len(link.preds) == 1 and not link.body and not link.phis and link.label is None
        further = _test_in(link) if is_bare else None
        if further is None or further.subject is not test.subject or further.rest in passed:
            return passed, chain
        values = {succ: cfg.incoming(succ, link) for succ in link.succs}
        if any(passed.get(succ, own) != own for succ, own in values.items()):
            return passed, chain
        passed |= values
        for value, succ in further.cases.items():
            test.cases.setdefault(value, succ)
        test.rest = further.rest
        chain.append(link)


def _is_worth_it(test: _Test) -> bool:
    """Whether a test has enough cases for a switch.

    A few values that each go their own way are best tested in the order in which they were written.
    """
    has_one_target = len(set(test.cases.values())) == 1
    return len(test.cases) >= (FEWEST_CASES if has_one_target else FEWEST_SCATTERED_CASES)


def _replace_ending(graph: Graph, block: Block, test: _Test, passed: dict[Block, list[Node]]) -> None:
    indices = {succ: index for index, succ in enumerate(dict.fromkeys([test.rest, *test.cases.values()]))}
    line = block.terminator.line
    cfg.reopen(graph, block)
    switch = graph.terminate(block, ops.SWITCH, [test.subject], list(indices))
    switch.aux, switch.line = {value: indices[succ] for value, succ in test.cases.items()}, line
    for succ in indices:
        cfg.feed_phis(graph, succ, passed[succ])
