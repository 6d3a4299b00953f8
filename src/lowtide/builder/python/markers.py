"""What a native function calls to ask for something that Python itself has no word for."""


def parallel_range(start: int, stop: int | None = None, step: int = 1, /) -> range:
    """Give a range, whose turns a native function's `for` runs on several threads."""
    return range(start) if stop is None else range(start, stop, step)
