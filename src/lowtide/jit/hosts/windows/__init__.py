"""Windows on x86-64, with the Universal C Runtime that Python itself uses.

Note [Stops without signals]
Windows cannot make another thread run a function. But any thread can make compiled code non-executable, as in
Note [Stopping at a safe place], and that is how every stop is sent here. The thread faults as soon as it is in compiled
code, and the vectored handler, which runs on its usual stack, then does what the signal's handler does elsewhere.

Note [Stand-ins]
With no toolchain there is no libgcc or libstdc++, and even `printf` is only an inline function of C's headers. So the
JIT compiles its own, once for each user, and loads each group of them when some code first names a member.
"""
