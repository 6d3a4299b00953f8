"""Give each branch of a procedure its short form, wherever that reaches, and join the code into long runs."""

from typing import Final

from lowtide.objects.model import Align, Branch, Bytes, Code, Item, Label, Machine, Text, Word, Zeros

MOST_ROUNDS: Final = 12  # after which the branches that are near their limit all go long


class BranchLabel(Label):
    """A label that nothing names but its own procedure's branches."""

    __slots__ = ()


def relax(items: list[Item]) -> None:
    """Choose each branch's form, and find its distance. The items must start as aligned as any of them asks."""
    elastic: list[Item] = []  # the branches and the alignments
    offsets: list[int] = []  # of each of those, if all were empty
    labels: dict[str, tuple[int, int]] = {}  # the same offset, and how many of those come before it
    offset = 0
    for item in items:
        if isinstance(item, Code):
            offset += item.size if isinstance(item, Text) else len(item.data)
        elif isinstance(item, Label):
            labels[item.name] = offset, len(elastic)
        elif isinstance(item, (Branch, Align)):
            elastic.append(item)
            offsets.append(offset)
        elif isinstance(item, (Bytes, Zeros, Word)):
            offset += _size_of(item)
    rounds = 0
    while _lengthen(elastic, offsets, labels, 2 if rounds >= MOST_ROUNDS else 1):
        rounds += 1


def _lengthen(elastic: list[Item], offsets: list[int], labels: dict[str, tuple[int, int]], caution: int) -> bool:
    """Make long the branches that do not reach, and say whether there were any."""
    added, total = [0], 0  # by those before each
    for item in elastic:
        if isinstance(item, Branch):
            total += len(item.chosen.data)
        elif isinstance(item, Align):
            total += -(offsets[len(added) - 1] + total) % item.alignment
        added.append(total)
    has_grown, index = False, 0
    for item in elastic:
        if isinstance(item, Branch):
            offset, before = labels[item.target]
            item.distance = offset + added[before] - offsets[index] - added[index]
            if item.chosen is not item.long and not item.reach[0] <= item.distance * caution <= item.reach[1]:
                item.chosen, has_grown = item.long, True
        index += 1
    return has_grown


def _size_of(data: Bytes | Zeros | Word) -> int:
    return len(data.data) if isinstance(data, Bytes) else data.count if isinstance(data, Zeros) else data.size


def with_chosen_forms(items: list[Item]) -> list[Item]:
    """Relaxed items as a section holds them, with their text."""
    return [item.chosen if isinstance(item, Branch) else item for item in items]


def joined(items: list[Item], machine: Machine) -> list[Item]:
    """Relaxed items as a section holds them, with no text. The branches are filled in, and their labels are gone.

    This uses the items' fixups up.
    """
    result: list[Item] = []
    run, start = Code(), 0  # of that run
    for item in items:
        if isinstance(item, Code):
            for fixup in item.fixups:
                fixup.offset += len(run.data)
                run.fixups.append(fixup)
            run.data += item.data
        elif isinstance(item, Branch):
            _add_branch(run, item, machine)
        elif isinstance(item, Align):
            run.data += machine.padding(-(start + len(run.data)) % item.alignment)
        elif not isinstance(item, BranchLabel):
            if run.data:
                result.append(run)
                run, start = Code(), start + len(run.data)
            result.append(item)
            if isinstance(item, (Bytes, Zeros, Word)):
                start += _size_of(item)
    return [*result, run] if run.data else result


def _add_branch(run: Code, branch: Branch, machine: Machine) -> None:
    start = len(run.data)
    run.data += branch.chosen.data
    for fixup in branch.chosen.fixups:
        if not fixup.symbol or fixup.symbol == branch.target:
            machine.patches[fixup.kind](run.data, start + fixup.offset, branch.distance + fixup.addend - fixup.offset)
        else:  # of the instruction in a delay slot
            fixup.offset += start
            run.fixups.append(fixup)
