"""Read LLVM IR into a graph, for the tests that look inside the compiler."""

from lowtide.frontends.llvm.reader import FEWEST_FOR_TEMPLATES, Reader
from lowtide.ir.graph import Graph
from lowtide.ir.module import Module
from lowtide.targets import find_target

# With this, any module is large enough to be read from templates.
PADDING = "".join(
    ["\ndefine internal void @padding() {\n"]
    + [f"  %v{n} = add i8 1, 2\n" for n in range(FEWEST_FOR_TEMPLATES)]
    + ["  ret void\n}\n"]
)


def read_module(text: str = "") -> Module:
    target = find_target("x86_64")
    return Reader(text, "test.ll").read(target.triple, target.layout, target.intrinsic, target.processor)


def read_graph(text: str) -> Graph:
    """The body of the one function that `text` defines."""
    [function] = read_module(text).functions()
    function.body.sweep()
    return function.body
