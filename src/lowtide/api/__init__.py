"""The Python interface: the builder, `compile` and `jit`."""
