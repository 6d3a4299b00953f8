"""Put the histories, their drawings and the files in `assets/` together as one page.

All that came from the input is compressed and in base 64, so no name can be taken for markup, and the scripts only
ever make text of it. The page's policy forbids every request, and every script but its own.
"""

import base64
import hashlib
import json
import zlib
from collections.abc import Callable, Hashable
from importlib.resources import files
from string import Template
from typing import Final, Generic, TypeVar

from lowtide.cli.explorer import drawings, graphviz
from lowtide.cli.explorer.drawings import Drawing
from lowtide.cli.explorer.graphviz import Layout, Shape
from lowtide.cli.explorer.listing import History, Line

MOST_BOXES: Final = 20_000  # once so many are to be laid out, the functions that remain are not drawn
SCRIPTS: Final = ("elements", "model", "selection", "rows", "columns", "graphs", "registers", "remarks", "main")

T = TypeVar("T", bound=Hashable)


class _Table(Generic[T]):
    """Numbers things, so that each is written once."""

    def __init__(self) -> None:
        self.numbers: dict[T, int] = {}

    def number(self, thing: T) -> int:
        return self.numbers.setdefault(thing, len(self.numbers))


class _Drawn:
    """One function's drawings, and for each column the numbers of its own."""

    def __init__(self, history: History) -> None:
        self.table: _Table[Drawing] = _Table()
        flows = map(drawings.control_flow, history.columns)
        self.flows = [None if flow is None else self.table.number(flow) for flow in flows]
        self.nodes = [list(map(self.table.number, drawings.node_graphs(column))) for column in history.columns]


def write_page(histories: list[History], title: str, details: str, warn: Callable[[str], None]) -> bytes:
    drawn, shapes = _draw(histories)
    why_no_graphs = "there are too many functions to draw them all: name this one with --function"
    try:
        layouts = dict(zip(shapes, graphviz.lay_out(shapes), strict=True))
    except graphviz.NoLayout as error:
        drawn, layouts, why_no_graphs = {}, {}, str(error)
        warn(f"the page has no graphs: {why_no_graphs}")
    else:
        if len(drawn) < len(histories):
            left = f"the largest {len(histories) - len(drawn)} of the {len(histories)} functions"
            warn(f"the page has no graphs for {left}: name one with --function")
    functions = [
        {"name": history.name, "size": _size(history), "data": _packed(_function(history, drawn.get(index), layouts))}
        for index, history in enumerate(histories)
    ]
    script = "\n".join(['"use strict";', *(_asset(f"{name}.js") for name in SCRIPTS)])
    return (
        Template(_asset("page.html"))
        .substitute(
            style=_asset("page.css"),
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
            data=_packed({"title": title, "details": details, "whyNoGraphs": why_no_graphs, "functions": functions}),
        )
        .encode()
    )


def _size(history: History) -> int:
    return max(len(column.lines) for column in history.columns)


def _draw(histories: list[History]) -> tuple[dict[int, _Drawn], list[Shape]]:
    """Choose the drawings and their shapes, for the smallest functions first, until there are too many boxes."""
    drawn: dict[int, _Drawn] = {}
    shapes: dict[Shape, None] = {}
    boxes = 0
    for index in sorted(range(len(histories)), key=lambda index: _size(histories[index])):
        if boxes > MOST_BOXES:
            break
        drawn[index] = _Drawn(histories[index])
        fresh = dict.fromkeys(x.shape for x in drawn[index].table.numbers if x.shape not in shapes)
        boxes += sum(shape.boxes for shape in fresh)
        shapes |= fresh
    return drawn, list(shapes)


def _function(history: History, drawn: _Drawn | None, layouts: dict[Shape, Layout]) -> object:
    """One function's data, in the form that `model.js` reads."""
    lines: _Table[Line] = _Table()
    shapes: _Table[Shape] = _Table()
    columns = [
        vars(column)
        | {
            "lines": list(map(lines.number, column.lines)),
            "successors": list(column.successors.items()),
            "became": list(column.became.items()),
            "flow": drawn and drawn.flows[index],
            "nodes": drawn.nodes[index] if drawn else [],
        }
        for index, column in enumerate(history.columns)
    ]
    return {
        "columns": columns,
        "lines": list(lines.numbers),
        "drawings": [(shapes.number(x.shape), x.keys, x.own) for x in drawn.table.numbers] if drawn else [],
        "layouts": [layouts[shape]._asdict() | {"box": (shape.width, shape.height)} for shape in shapes.numbers],
        "idle": [stage for stage in dict.fromkeys(history.idle) if all(x.stage != stage for x in history.columns)],
        "remarks": [remark._asdict() for remark in history.remarks],
    }


def _packed(data: object) -> str:
    return base64.b64encode(zlib.compress(json.dumps(data, separators=(",", ":")).encode())).decode()


def _asset(name: str) -> str:
    return files("lowtide.cli.explorer").joinpath("assets", name).read_text("utf-8")
