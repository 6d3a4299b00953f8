"""Code in this process: the loader, the cache, calls and buffers, traps and heaps."""
