"""Turn traps, failed checks, Ctrl-C and the exceptions of callbacks into exceptions in the Python caller.

Note [Leaving compiled code]
Every call from Python goes through `guard`, which saves the registers with `setjmp` and makes the call its thread's
current one. To stop the code is to record a cause in that call and `longjmp` to it. The guard then takes the GIL back
and raises, and the entry releases its buffers as it does after any call. While a callback or one of Python's signal
handlers runs, the thread has no current call, so Python's frames are never jumped over.

Note [Stopping at a safe place]
Compiled code can be left at any instruction. The C library and the collector cannot, as they may hold a lock or be
halfway through an update. A thread that must stop while it is in one of those makes all compiled code non-executable,
and goes on: it will fault as soon as it returns. Any other thread that faults for this reason waits for the first.
If that takes long, it makes the code executable again, and a timer tells the first thread to try once more.

Note [Called back by a library]
Compiled code may have a library's frames under it, as a comparator has those of `qsort`. When Python raises there, the
code goes on, and the library function's return address is overwritten with zero, so that it faults once it has
finished. It may never finish, so the timer stops the code anyway after a second. A trap always stops it at once.

Note [Leaving with no guard]
C may call compiled code by its address, and then no call is current. On a mistake the unwinder finds the first caller
that is not compiled code, and its registers. Control goes back there through a function that asks Python to raise as
soon as the thread next runs Python's code. A thread that C started has none, so it leaves its report as an orphan,
which the next call to end, or else the main thread, raises. The unwinder also finds which routine of the C library a
fault is in, and `rescue.py` lists those that hold nothing then.

Note [Addresses that outlive their code]
A bare address is often kept while its library is dropped. So once one has been read, the library's memory is given
back but its addresses are never used again. Its code's range stays in the map as support code that is not executable,
which no live support code ever is, and so a fault on fetching from it has only this cause.

Note [The stack's reserve]
A deep recursion may use its last bytes of stack inside `malloc`. So the lowest pages of each calling thread's stack
are kept inaccessible. A fault there in compiled code stops it at once. Any other code gets them to finish in.
"""
