"""Register allocation: a reduced form of LLVM's greedy allocator, and an independent checker."""
