"""The order in which functions are optimised."""

from lowtide.analysis.call_graph import LARGE, callees_first, needed_symbols
from tests.reading import read_module


def order_of(**callees: list[str]) -> list[str]:
    bodies = {name: "".join(f"  call void @{callee}()\n" for callee in called) for name, called in callees.items()}
    module = read_module("".join(f"define void @{name}() {{\n{body}  ret void\n}}\n" for name, body in bodies.items()))
    return [function.name for function in callees_first(needed_symbols(module))]


def test_callees_come_first_whatever_their_size() -> None:
    assert order_of(top=["large", "large"], large=["leaf"] * LARGE, leaf=[]) == ["leaf", "large", "top"]


def test_a_cycle_is_broken_at_its_large_function() -> None:
    assert order_of(small=["large", "large"], large=["small"] * LARGE) == ["small", "large"]
    assert order_of(large=["small"] * LARGE, small=["large", "large"]) == ["small", "large"]
