"""Recursion that does not use Python's stack, for programs that nest as deeply as they are long.

A recursive function is written as a generator, and calls another as `result = yield other(...)`.
"""

from collections.abc import Generator
from typing import Any, TypeVar

Result = TypeVar("Result")
Steps = Generator[Any, Any, Result]


def run(steps: Steps[Result]) -> Result:
    stack: list[Steps[Any]] = [steps]
    value: Any = None
    while stack:
        try:
            stack.append(stack[-1].send(value))
            value = None
        except StopIteration as stop:
            stack.pop()
            value = stop.value
    result: Result = value
    return result
