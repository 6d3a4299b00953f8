"""Give each branch of a procedure its short form, wherever that reaches."""

from typing import Final

from lowtide.objects.model import Align, Branch, Bytes, Code, Item, Label, Text, Word, Zeros

MOST_ROUNDS: Final = 12  # after which the branches that are near their limit all go long


def relax(items: list[Item]) -> list[Item]:
    """Replace each branch by one of its forms. The items must start as aligned as any of them asks."""
    long: set[int] = set()
    rounds = 0
    while too_far := _out_of_reach(items, long, 2 if rounds >= MOST_ROUNDS else 1):
        long.update(too_far)
        rounds += 1
    return [
        (item.long if index in long else item.short) if isinstance(item, Branch) else item
        for index, item in enumerate(items)
    ]


def _out_of_reach(items: list[Item], long: set[int], caution: int) -> list[int]:
    labels: dict[str, int] = {}
    short: list[tuple[int, Branch, int]] = []
    offset = 0
    for index, item in enumerate(items):
        if isinstance(item, Code):
            offset += item.size if isinstance(item, Text) else len(item.data)
        elif isinstance(item, Label):
            labels[item.name] = offset
        elif isinstance(item, Branch):
            if index not in long:
                short.append((index, item, offset))
            offset += len((item.long if index in long else item.short).data)
        elif isinstance(item, Align):
            offset += -offset % item.alignment
        elif isinstance(item, (Bytes, Zeros, Word)):
            offset += _size_of(item)
    return [
        index
        for index, branch, start in short
        if not branch.reach[0] <= (labels[branch.target] - start) * caution <= branch.reach[1]
    ]


def _size_of(data: Bytes | Zeros | Word) -> int:
    return len(data.data) if isinstance(data, Bytes) else data.count if isinstance(data, Zeros) else data.size
