"""A block finds each of very many predecessors, however they are edited."""

import random

from lowtide.ir.graph import MANY_EDGES, Block


def test_places_follow_edits() -> None:
    rng, merge = random.Random(0), Block(0)
    merge.preds = [Block(id_) for id_ in range(1, 4 * MANY_EDGES)]
    for id_ in range(1000, 1300):
        new, gone = Block(id_), rng.choice(merge.preds)
        if rng.randrange(2):
            merge.replace_pred(gone, new)
        else:
            merge.preds.remove(gone)
            merge.preds.append(new)
        gone.succs, new.succs = [Block(-1)] * 2 * MANY_EDGES, [merge] + [Block(-1)] * 2 * MANY_EDGES
        assert new.leads_to(merge) and not gone.leads_to(merge)
        assert all(merge.preds[merge.place_of(pred)] is pred for pred in rng.sample(merge.preds, 20))
