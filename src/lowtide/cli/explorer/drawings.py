"""Choose the boxes and edges of a column's control-flow graph and node graph.

Nobody can read a drawing of thousands of nodes, or of a hundred edges into one block, and `dot` is slow to make
one. So a large function's nodes are drawn a block at a time, and the edges into a hub are left to the page to name.
"""

from collections import Counter
from itertools import pairwise
from typing import Final, NamedTuple

from lowtide.cli.explorer.graphviz import Shape
from lowtide.cli.explorer.listing import Column, Line

MOST_NODES: Final = 90  # in one drawing, apart from the inputs that they have elsewhere
MOST_BLOCKS: Final = 4000
HUB: Final = 12  # predecessors
BLOCK_SIZE: Final = (76, 34)
NODE_SIZE: Final = (108, 34)


class Drawing(NamedTuple):
    shape: Shape
    keys: tuple[str, ...]  # of the line that each box stands for
    own: int  # the boxes after so many are inputs from elsewhere


def control_flow(column: Column) -> Drawing | None:
    boxes = {label: index for index, label in enumerate(column.successors)}
    if not 0 < len(boxes) <= MOST_BLOCKS:
        return None
    pairs = [(label, succ) for label, succs in column.successors.items() for succ in dict.fromkeys(succs)]
    entries = Counter(succ for _, succ in pairs)
    edges, reached = [], set()
    for label, succ in pairs:
        if entries[succ] <= HUB or succ not in reached:
            edges.append((boxes[label], boxes[succ]))
            reached.add(succ)
    return Drawing(Shape(len(boxes), *BLOCK_SIZE, tuple(edges)), tuple(boxes), len(boxes))


def node_graphs(column: Column) -> list[Drawing]:
    if column.language != "graph":
        return []
    if len(column.lines) <= MOST_NODES:
        return [_nodes(column.blocks(), column, whole=True)]
    parts = [block[at : at + MOST_NODES] for block in column.blocks() for at in range(0, len(block), MOST_NODES)]
    return [_nodes([part], column, whole=False) for part in parts]


def _nodes(blocks: list[list[Line]], column: Column, whole: bool) -> Drawing:
    """Draw the nodes of some blocks.

    An edge runs from each input to its user, along each block's pinned nodes, and from there to its successors.
    """
    boxes = {line.key: index for index, line in enumerate(line for block in blocks for line in block)}
    own = len(boxes)
    edges: dict[tuple[int, int], None] = {}
    for block in blocks:
        edges.update(dict.fromkeys(pairwise(boxes[line.key] for line in block if line.kind in ("label", "pinned"))))
        edges.update(((boxes[block[0].key], boxes[line.key]), None) for line in block[1:] if line.kind == "phi")
        for line in block:
            for name in line.uses:
                if name in column.successors:
                    if whole:
                        edges[boxes[line.key], boxes[name]] = None
                elif name in boxes or len(boxes) < own + MOST_NODES:
                    edges[boxes.setdefault(name, len(boxes)), boxes[line.key]] = None
    return Drawing(Shape(len(boxes), *NODE_SIZE, tuple(edges)), tuple(boxes), own)
