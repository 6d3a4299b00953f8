"""Keep array elements in registers across the loops of a nest, where its dependences allow."""

from lowtide.opt.nests.dependences import Dependences, Path, Placed, placed_in
from lowtide.opt.vectoriser.promotion import Promotion
from lowtide.opt.vectoriser.tree import Access, For, Nest, Statement


def promote(nest: Nest, body: list[Statement], path: Path, dependences: Dependences) -> list[Statement]:
    """The same statements, with elements kept in registers across each of their loops, innermost first."""
    result: list[Statement] = []
    for statement in body:
        if not isinstance(statement, For):
            result.append(statement)
            continue
        statement.body = promote(nest, statement.body, [*path, statement], dependences)
        promotion = _Promotion(nest, statement, path, dependences)
        if path and statement.stop is not None:
            promotion.run()
        result += [*promotion.before, statement, *promotion.after]
    return result


class _Promotion(Promotion):
    """Scalar replacement in one loop. It leaves in `before` and `after` the accesses to go round the loop."""

    def __init__(self, nest: Nest, loop: For, path: Path, dependences: Dependences) -> None:
        super().__init__(nest, loop)
        self._path = path
        self._dependences = dependences

    def only_meets(self, access: Access, group: list[Access]) -> bool:
        own, others = Placed(access, [*self._path, self._loop]), placed_in([self._loop], self._path)
        return not any(self._dependences.may_meet(own, x, len(self._path), []) for x in others if x.access not in group)

    def is_next_to_write(self, store: Access, load: Access) -> bool:
        own, others = Placed(load, [*self._path, self._loop]), placed_in([self._loop], self._path)
        depth = len(self._path)
        return not any(self._dependences.may_meet(own, x, depth, [(-1, 0)]) for x in others if x.access is not store)
