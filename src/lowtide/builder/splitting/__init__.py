"""Index-set splitting: give a counted loop an interior, in which its tests for the edges of an array are gone.

Note [The interior of a loop]
A stencil tests `j > 0` or `j + 1 < n`, wraps round by `(j + 1) % n` or a negative index, or clamps by `min` and `max`.
Away from the ends of the loop each such test has one answer. So the loop's body is copied with those answers in place,
and the indices for which they are all right are worked out ahead of it. The copy can then have lanes.

    ahead ─▶ again ─▶ the original, up to `stop` ─▶ is that the limit? ─▶ done
               ▲                                           │
               └──── stop = limit ◀── the interior ◀───────┘

The original makes the trips on both sides, and all of them if the interior is empty. Which tests to answer is a guess,
which only speed depends on.

choice    the loops that are worth a close look
edges     the sums that tests compare, the guess, and the conditions that make it true
interior  the copy of a loop's body, and how it is joined to the function
"""
