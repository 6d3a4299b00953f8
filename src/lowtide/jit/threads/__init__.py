"""The pool of threads that runs parallel loops. `generate.py` builds its code, and `pool.py` loads that.

Note [The pool]
The thread that reaches a loop takes the pool, releases the GIL, and runs chunks alongside the workers. If the pool is
taken, as for a loop within a loop, the thread runs every chunk itself. Workers start at the first loop, and sleep on a
semaphore once they have had nothing to do for a while.

Note [Stopping a parallel loop]
Each thread has a seat, and runs its chunks in a guarded call of its own: see Note [Leaving compiled code]. A trap, an
exception or Ctrl-C therefore brings that one thread back to the pool's code, with the GIL and a Python exception. They
take the pool's lock in turn, since the GIL may be no lock at all. The first keeps its exception in the pool, and stops
the others' calls, whose records lie in their seats and so outlast them. The loop's own thread raises the exception only
when every worker has stopped, as they use its frame and its buffers.
"""
