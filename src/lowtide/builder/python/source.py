"""Find a Python function's syntax tree and annotations, and the place in its file of each node."""

import __future__

import ast
import inspect
import linecache
import sys
import traceback
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from types import CodeType, FunctionType
from typing import Any, Final

from lowtide.builder.bytecode import nested_code
from lowtide.builder.mistakes import mistake
from lowtide.builder.python.liveness import Liveness
from lowtide.support.errors import InputError, Place

_SUSPENDS: Final = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
_LONGEST_TYPED: Final = 200  # lines, of a function that is typed at the prompt


class Refused(InputError):
    """An error that has been given its place in the user's function."""


class Source:
    """A function to translate, with its options. Its file is read at once, since that may be edited later."""

    def __init__(self, function: object, has_checks: bool, reassociates: bool) -> None:
        if not isinstance(function, FunctionType) or function.__code__.co_name == "<lambda>":
            raise mistake(f"`native` decorates a function that `def` made, not {function!r:.60}")
        self.function = function
        self.code = code = function.__code__
        self.name = code.co_name
        self.has_checks = has_checks
        self.reassociates = reassociates
        if code.co_flags & _SUSPENDS:
            raise mistake(f"'{self.name}' is a generator or a coroutine, which a native function cannot be")
        if code.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS):
            raise mistake(f"'{self.name}' cannot have `*` or `**` parameters: pass a tuple")
        self.parameters = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        linecache.checkcache(code.co_filename)
        self._lines = linecache.getlines(code.co_filename, function.__globals__)
        first_line = "".join(self._lines[code.co_firstlineno - 1 : code.co_firstlineno])
        if not first_line.lstrip().startswith(("@", "def")):
            self._lines = _lines_without_a_file(code)
        if not self._lines:
            raise mistake(f"the source of '{self.name}' cannot be found: put it in a file, or in a variable for `exec`")

    @cached_property
    def tree(self) -> ast.FunctionDef:
        node = _statement_at(self._lines, self.code.co_firstlineno)
        if not isinstance(node, ast.FunctionDef) or node.name != self.name:
            raise Refused(f"{self.code.co_filename} has changed since '{self.name}' was read from it")
        return node

    @cached_property
    def liveness(self) -> Liveness:
        return Liveness(self.tree.body)

    @cached_property
    def signature(self) -> inspect.Signature:
        return inspect.signature(self.function, follow_wrapped=False)

    @cached_property
    def annotations(self) -> dict[str, Any]:
        """One that is a string, and names something that exists only for a type checker, is left out."""
        found = {}
        for name, annotation in self.function.__annotations__.items():
            try:
                found[name] = eval(annotation, self.function.__globals__) if isinstance(annotation, str) else annotation
            except NameError:
                continue
        return found

    def refusal(self, cause: str, node: ast.expr | ast.stmt | None = None) -> Refused:
        node = node or self.tree
        text = self._lines[node.lineno - 1].rstrip("\n")
        column = len(text.encode()[: node.col_offset].decode(errors="ignore"))
        return Refused(cause, Place(self.code.co_filename, node.lineno, column + 1, text))


def _statement_at(lines: list[str], first: int) -> ast.stmt | None:
    """Parse the statement that starts on a line. This is several times quicker than `inspect.getblock`."""
    margin = len(lines[first - 1]) - len(lines[first - 1].lstrip())
    opening = "\n" * (first - 2) + "if True:\n" if margin else "\n" * (first - 1)
    heading = next((n for n in range(first, len(lines)) if not lines[n - 1].lstrip().startswith("@")), first)
    for end in range(heading, len(lines) + 1):
        # It ends before a line that is indented no further, unless that is within it, as in a string.
        if end == len(lines) or (lines[end][: margin + 1].strip() and not lines[end].lstrip().startswith("#")):
            with suppress(SyntaxError, ValueError):
                node = ast.parse(opening + "".join(lines[first - 1 : end])).body[0]
                return node.body[0] if isinstance(node, ast.If) else node
    return None


def _lines_without_a_file(code: CodeType) -> list[str]:
    """Find source that Python did not keep: the first of the texts at hand that compiles to the same code."""
    flags = code.co_flags & __future__.annotations.compiler_flag
    for text in _texts_at_hand():
        with suppress(SyntaxError, ValueError):
            if code.co_name in text and code in nested_code(compile(text, code.co_filename, "exec", flags, True)):
                return f"{text}\n".splitlines(keepends=True)
    return []


def _texts_at_hand() -> Iterator[str]:
    """What may have been given to `python -c`, or to `exec`, or typed at the prompt."""
    yield from sys.orig_argv
    for frame, _ in traceback.walk_stack(None):
        yield from (value for value in list(frame.f_locals.values()) if type(value) is str)
        yield from (value for value in frame.f_code.co_consts if type(value) is str)
    if (readline := sys.modules.get("readline")) is not None:
        last = readline.get_current_history_length()
        history = [readline.get_history_item(n) or "" for n in range(max(1, last - _LONGEST_TYPED), last + 1)]
        yield from ("\n".join(history[start:]) for start in reversed(range(len(history))))


class Translated:
    """The base of what `native` gives, by which one such function knows a call of another."""

    __slots__ = ()
    _source: Source
