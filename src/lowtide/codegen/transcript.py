"""Keep a function's finished instructions, so that their text costs nothing unless someone asks for it."""

from lowtide.codegen.machine import Instr
from lowtide.codegen.target import Target
from lowtide.objects.model import Align, Branch, Item, Label, Text
from lowtide.objects.text import quote


class Transcript:
    """The items of one function, and what each was encoded from."""

    def __init__(self, target: Target) -> None:
        self._target = target
        self.instructions: dict[Item, list[Instr]] = {}  # of each run of code
        self.tests: dict[Item, tuple[Instr | None, bool]] = {}  # of each branch, and whether it is inverted
        self.items: list[Item] = []

    def text(self) -> str:
        """The function's labels and instructions, as assembly text with no directives for unwinding or debugging."""
        lines: list[str] = []
        for item in self.items:
            if isinstance(item, Label) and not item.name.startswith(".LF"):
                lines.append(f"{quote(item.name)}:")
            elif lines:  # prefix data comes before the first label
                lines += ["\t" + line for line in self._lines(item)]
        return "\n".join(lines) + "\n"

    def _lines(self, item: Item) -> list[str]:
        if isinstance(item, Branch):
            test, inverted = self.tests[item]
            spelled = self._target.branch(test, inverted, item.target, True)
            return (spelled.short if item.chosen is item.short else spelled.long).lines
        if isinstance(item, Text):
            return item.lines
        if isinstance(item, Align):
            return [f".balign {item.alignment}"]
        return [line for instr in self.instructions.get(item, []) for line in self._target.text(instr)]
