"""The JIT's loader: it maps an object file into this process, with no linker."""
