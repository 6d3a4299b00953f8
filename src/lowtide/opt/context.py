"""What a pass is given."""

import itertools

from lowtide.ir.builder import Builder
from lowtide.ir.fuel import Fuel
from lowtide.ir.module import Function, Module, Symbol


class Summary:
    """What the inliner needs to know of a function that is already optimised."""

    def __init__(self, size: int, frame_size: int, depth: int, inlinable: bool) -> None:
        self.size = size
        self.frame_size = frame_size
        self.depth = depth  # of the inlining that has gone into it
        self.inlinable = inlinable


class Context:
    """The state of one run of the optimiser over a module."""

    def __init__(self, module: Module, level: int, fuel: Fuel) -> None:
        self.module = module
        self.level = level
        self.fuel = fuel
        self.mention_counts: dict[Symbol, int] = {}
        self.call_numbers = itertools.count()  # one for each call that is inlined
        self.summaries: dict[Function, Summary] = {}
        self.inlining_depths: dict[Function, int] = {}

    def builder(self, function: Function) -> Builder:
        return Builder(self.module, function.body)
