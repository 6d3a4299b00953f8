"""Draw docs/performance.svg from the first table in docs/performance.md, which is where the figures stand."""

from itertools import dropwhile, takewhile
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

PAGE = Path(__file__).parent.parent / "docs/performance.md"
PANELS = {
    "Run time": ["Run time"],
    "Compile time": ["Compile time, plain", "Compile time, compiled"],
    "Code size": ["Code size"],
}
COLOURS = ["#1f6f8b", "#99c5d6"]


def first_table(page: str) -> dict[str, list[str]]:
    """Each column, by its heading."""
    lines = takewhile(bool, dropwhile(lambda line: not line.startswith("|"), page.splitlines()))
    headings, _, *rows = ([cell.strip(" *") for cell in line.split("|")[1:-1]] for line in lines)
    return dict(zip(headings, map(list, zip(*rows, strict=True)), strict=True))


def draw(table: dict[str, list[str]]) -> Figure:
    figure, names = Figure(figsize=(9, 4.2), layout="constrained"), table["Program"]
    for axes, (title, columns) in zip(figure.subplots(1, len(PANELS), sharey=True), PANELS.items(), strict=True):
        height = 0.8 / len(columns)
        for index, column in enumerate(columns):
            places = [row - 0.4 + height * (index + 0.5) for row in range(len(names))]
            label = column.partition(", ")[2]
            axes.barh(places, list(map(float, table[column])), height, color=COLOURS[index], label=label)
            for place, figures in zip(places, table[column], strict=True):
                axes.text(0, place, f"  {figures}", va="center_baseline", size=8, color="black" if index else "white")
        axes.axvline(1, color="#c8553d", linewidth=1)
        axes.set(title=title, yticks=range(len(names)), yticklabels=names, ylim=(len(names) - 0.5, -0.5))
        axes.spines[["top", "right"]].set_visible(False)
        if len(columns) > 1:
            axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.06), ncols=len(columns), frameon=False)
    figure.supxlabel("Lowtide -O2 over clang -O2, which is the red line. Shorter is better.", size=10)
    return figure


if __name__ == "__main__":
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": PAGE.name}):  # the same bytes each time
        draw(first_table(PAGE.read_text())).savefig(PAGE.with_suffix(".svg"), metadata={"Date": None, "Creator": None})
