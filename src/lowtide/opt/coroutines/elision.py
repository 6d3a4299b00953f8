"""Put the frame of a coroutine on its ramp's stack, if inlining has shown that the ramp never suspends.

For that the split leaves the ramp its SAVE and IS_ALLOCATED markers. With no SAVE no continuation can run, so those
always take the frame to be allocated. Linear in the graph.
"""

from lowtide.ir import coroutines
from lowtide.ir.coroutines import marker_of
from lowtide.ir.fuel import Fuel
from lowtide.ir.graph import Graph
from lowtide.ir.queries import all_calls, results_of
from lowtide.ir.types import I1


def decide_allocation(graph: Graph, fuel: Fuel) -> None:
    markers = [call for call in all_calls(graph) if marker_of(call)]
    suspends = any(marker_of(call) == coroutines.SAVE for call in markers)
    answer = graph.const(I1, suspends or not fuel.spend())
    for call in markers:
        for result in results_of(call):
            graph.replace(result, answer)
        graph.remove(call)
    graph.tidy()
