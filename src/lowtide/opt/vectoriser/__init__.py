"""The loop vectoriser, and the loop tree that it shares with the planning of nests.

choice, glance    the pass: which loops are worth a close look, and the remarks
tree              a nest as loops, guarded statements and expressions
lifting, paths    from the graph to the tree
holding           the loads that are made once, ahead of the nest
versioning        the tests ahead of a nest, and how its fast version is joined to the plain one
emitter           from the tree to the graph, with lanes and jammed copies. It is helped by:
  values          the expressions and forms, in one copy
  memory          the loads and stores
  carried         the values that go from trip to trip, whose kinds are in `recurrences` and `selection`
  masks           the lanes that run
promotion         elements that are kept in registers across a loop
single_loops      the plan for an innermost loop. It is helped by:
  canonical       its carried values and the order of its statements, as lanes need them
  guards          fewer masks, where several paths make the same access
  narrowing       its expressions in the forms that suit vectors, by way of `ranges`
  overlaps        when its accesses may be reordered
  bulk            loops that are one `memset` or `memcpy`
"""
