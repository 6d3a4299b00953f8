"""Have Graphviz's `dot` place boxes and route edges.

It is given numbered boxes and nothing from the input, and only coordinates are taken back. So graphs of one shape
share a layout, as most of a function's do from one pass to the next.
"""

from subprocess import PIPE, Popen, TimeoutExpired
from typing import Final, NamedTuple

from lowtide.cli.system import ending, find_program, running
from lowtide.support.errors import Error

PATIENCE: Final = 300  # seconds
LARGE: Final = 150  # boxes, above which `dot` is told to settle for less
_POINTS: Final = 72  # in an inch


class Shape(NamedTuple):
    boxes: int
    width: int  # of each box, in points
    height: int
    edges: tuple[tuple[int, int], ...]


class Layout(NamedTuple):
    """Where a shape's boxes and edges lie, in points from the top left."""

    width: int
    height: int
    centres: list[list[int]]
    edges: list[list[int]]  # the tail, the head, and then the x and y of each point of a chain of cubic curves


class NoLayout(Error):
    """Why the graphs cannot be drawn."""


def lay_out(shapes: list[Shape]) -> list[Layout]:
    dot = find_program("dot")
    if dot is None:
        raise NoLayout("drawing graphs needs Graphviz's 'dot', which is not on PATH (on Debian: apt install graphviz)")
    text = "".join(map(_description, shapes))
    try:
        with running([dot, "-Tplain"], Popen.kill, stdin=PIPE, stdout=PIPE, stderr=PIPE) as program:
            output, complaint = map(bytes.decode, program.communicate(text.encode(), PATIENCE))
    except TimeoutExpired:
        raise NoLayout(f"Graphviz's 'dot' had not laid the graphs out after {PATIENCE} seconds") from None
    answers = output.replace("\\\n", "").split("stop\n")[:-1]
    if len(answers) != len(shapes):
        raise NoLayout(f"Graphviz's 'dot' failed with {ending(program.returncode)}: {complaint.strip()[:200]}")
    return list(map(_layout, answers))


def _description(shape: Shape) -> str:
    effort = "nslimit=0.3; nslimit1=1; mclimit=0.2;" if shape.boxes > LARGE else ""
    size = f"width={shape.width / _POINTS:.3f}, height={shape.height / _POINTS:.3f}"
    lines = [f'digraph {{ nodesep=0.2; ranksep=0.32; {effort} node [shape=box, fixedsize=true, label="", {size}];']
    lines += ["edge [arrowsize=0.6];", *(f"{box};" for box in range(shape.boxes))]
    return "\n".join([*lines, *(f"{tail} -> {head};" for tail, head in shape.edges), "}\n"])


def _layout(answer: str) -> Layout:
    header, *rows = (line.split() for line in answer.splitlines())
    width, height = (round(float(number) * _POINTS) for number in header[2:4])

    def points(numbers: list[str]) -> list[int]:
        scaled = [round(float(number) * _POINTS) for number in numbers]
        return [height - number if index % 2 else number for index, number in enumerate(scaled)]

    centres = {int(row[1]): points(row[2:4]) for row in rows if row[0] == "node"}
    edges = [[int(row[1]), int(row[2]), *points(row[4 : 4 + 2 * int(row[3])])] for row in rows if row[0] == "edge"]
    return Layout(width, height, [centres[box] for box in range(len(centres))], edges)
