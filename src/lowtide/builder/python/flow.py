"""Split a path of control in two, and join paths, giving a variable to each name that differs among them."""

from collections.abc import Callable, Container, Sequence
from typing import Final, NamedTuple

from lowtide.builder.builder import Builder
from lowtide.builder.python.items import Item, Number, is_same_number, kind_of, lower_bound
from lowtide.builder.python.kinds import UNBOUND, check_size, join
from lowtide.builder.python.storage import Cell
from lowtide.builder.statements import Block
from lowtide.builder.values import Value

Names = dict[str, Item]

RESULT: Final = "this value"  # the name under which an expression's value crosses a join


class PathEnds(Exception):
    """Control does not go on from here, as after a `return`. Whatever opened the path catches this."""


class Path(NamedTuple):
    """A block that has not yet ended, and what each name stands for there."""

    block: Block
    names: Names


def pause(b: Builder, names: Names) -> Path:
    """Set the present path aside, to be joined later."""
    path = Path(Block(b._body.block), names)
    b._body.block = b._body.new_block()
    return path


def fork(b: Builder, condition: Value | bool, names: Names) -> tuple[list[Path], list[Path]]:
    """Give the paths on which a condition holds, and those on which it does not."""
    if isinstance(condition, bool):
        return ([pause(b, names)], []) if condition else ([], [pause(b, names)])
    yes, no = b.block(), b.block()
    b.branch(condition, yes, no)
    return [Path(yes, dict(names))], [Path(no, dict(names))]


def merge(b: Builder, paths: Sequence[Path], live: Container[str] | None = None) -> Names:
    """Go on where some paths meet, and give what the names then stand for. Only those that are `live` are kept."""
    if not paths:
        raise PathEnds
    if len(paths) == 1:
        b.enter(paths[0].block)
        return paths[0].names
    names: Names = {}
    cells: dict[str, Cell] = {}
    for name in dict.fromkeys(name for path in paths for name in path.names if live is None or name in live):
        items = [path.names.get(name, UNBOUND) for path in paths]
        if all(item is items[0] for item in items):
            names[name] = items[0]
        elif all(is_same_number(item, items[0]) for item in items):
            numbers = [item for item in items if isinstance(item, Number)]
            names[name] = min(numbers, key=lower_bound)._replace(was_tested=all(x.was_tested for x in numbers))
        else:
            kind = join(list(map(kind_of, items)), name if name == RESULT else f"'{name}'")
            check_size(kind)
            cells[name] = Cell(b, kind)
    meeting = b.block()
    for path in paths:
        b.enter(path.block)
        for name, cell in cells.items():
            cell.set(path.names.get(name, UNBOUND))
        b.jump(meeting)
    b.enter(meeting)
    return names | {name: cell.get() for name, cell in cells.items()}


def choose(b: Builder, condition: Value, if_true: Callable[[], Item], if_false: Callable[[], Item]) -> Item:
    """Compute one of two items."""
    ends = []
    for paths, compute in zip(fork(b, condition, {}), (if_true, if_false), strict=True):
        merge(b, paths)
        ends.append(pause(b, {RESULT: compute()}))
    return merge(b, ends)[RESULT]
