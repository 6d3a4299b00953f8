"""Code in this process: the loader, the cache, calls and buffers, faults and heaps."""
