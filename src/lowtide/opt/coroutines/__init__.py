"""Split a coroutine into ordinary functions: `shape` finds its parts, `frame` what it keeps, and `split` copies it.

Note [Splitting a coroutine]
The ramp is the function that was called: it makes the frame, and runs to the first suspension. A continuation takes the
frame, jumps to where the index in it says, and runs to the next. There is one to resume and one to destroy. Each part
is a copy of the blocks that it can reach, and the split comes before inlining, so that no other pass meets a coroutine.

A value that is live across a suspension is stored in the frame where it is defined, and never later: once a SAVE has
run, another thread may have resumed the coroutine and freed the frame. A continuation loads what it needs as it
enters, into slots of its own, which are then promoted. So the loops between suspensions keep their values in registers.

A floating node has no place, and here it is given one, its home: the block of its latest input. It is then kept as any
value is. One that is cheap to compute again has no home, and is rebuilt at each use. Nor has one that depends on a
slot's address, since that differs from part to part.
"""
