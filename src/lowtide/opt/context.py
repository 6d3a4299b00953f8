"""The state that the optimiser's passes share: the module, the fuel, the cost model and the inliner's records."""

import itertools

from lowtide.analysis.costs import CostModel
from lowtide.ir.builder import Builder
from lowtide.ir.fuel import Fuel
from lowtide.ir.graph import Node
from lowtide.ir.module import Function, Module
from lowtide.ir.monitor import Monitor
from lowtide.ir.symbols import Symbol
from lowtide.opt.inline_cost import Summary


class Context:
    """The state of one run of the optimiser over a module."""

    def __init__(self, module: Module, level: int, fuel: Fuel, monitor: Monitor, disabled: frozenset[str]) -> None:
        self.module = module
        self.level = level
        self.fuel = fuel
        self.costs = CostModel(module.processor)  # for the function that is being optimised
        self._cost_models = {id(module.processor): self.costs}
        self.remark = monitor.remark
        self.disabled = disabled  # the names of passes
        self.mentions: dict[Symbol, list[Symbol]] = {}  # of each needed symbol, for the passes over the whole module
        self.mention_counts: dict[Symbol, int] = {}
        self.call_numbers = itertools.count()  # one for each call that is inlined
        self.summaries: dict[Function, Summary] = {}
        self.promoted_edges: dict[Function, int] = {}  # what `promote` has spent of its budget
        self.inlining_depths: dict[Function, int] = {}
        self.releasing_nothing: set[Function] = set()  # those that are known to drop no counted reference
        self.refused_calls: set[Node] = set()  # those that have had a remark, so that none gets two

    def turn_to(self, function: Function) -> None:
        """Make `costs` those of a function's own processor."""
        key = id(function.processor)
        self.costs = self._cost_models.get(key) or self._cost_models.setdefault(key, CostModel(function.processor))

    def builder(self, function: Function) -> Builder:
        return Builder(self.module, function.body)
