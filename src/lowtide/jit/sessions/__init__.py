"""A library that grows while it is in use.

Note [Stubs]
Each function that a session exports has a stub, which jumps through a word of memory, and every call and pointer goes
to the stub. To redefine a function is to change that word, so its callers follow, and a call that is under way
finishes in the old code. That is why no code is freed while the session lasts, and why only private functions are
inlined. A function that has yet to be compiled has a lazy entry, which saves the arguments, calls back to compile it,
and goes on into the new code.
"""
