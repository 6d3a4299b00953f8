"""Generate code in forked workers, while this process goes on optimising.

Note [Settled functions]
Optimisation goes callees first and needs their graphs, so it stays in one process. But once a function
is through it, and so are the functions that it mentions, nothing that is left to happen can change its
code: it is settled. A worker then takes a copy through the waiting passes and the code generator, while
the original stays to be inlined. Each function makes a fragment of its own, and those that turn out to be
needed are joined in the module's order, so the object is the same for any number of workers.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Final

from lowtide.analysis.call_graph import mentions
from lowtide.codegen.pipeline import Fragment
from lowtide.driver.workers import Workers
from lowtide.ir.module import Function, Module
from lowtide.ir.monitor import Progress
from lowtide.ir.symbols import Alias, Symbol, Variable

BATCHES: Final = 16  # more would even the load out better, but after each fork both sides copy pages


class ParallelGenerator:
    """Hands functions to workers, and collects their code. It is a context manager, which ends the workers.

    `compile_function` uses a function up, and is called only in the workers.
    """

    def __init__(self, module: Module, jobs: int, compile_function: Callable[[Function], Fragment]) -> None:
        self._module = module
        self._jobs = jobs
        self._workers = Workers(self._work)
        self._compile = compile_function
        self._batch_size = sum(map(_size, module.functions())) // BATCHES
        self._settling = _Settling(module)
        self._queue: list[tuple[Function, int]] = []
        self._queued_size = 0
        self._sent: dict[str, Function] = {}
        self.fragments: dict[Function, Fragment] = {}

    def __enter__(self) -> "ParallelGenerator":
        return self

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        self._workers.stop()

    def note_optimised(self, function: Function, mentioned: list[Symbol]) -> None:
        """Send the workers whatever a function's optimisation has settled. One core is left for this process."""
        for settled in self._settling.after(function, mentioned):
            self._enqueue(settled)
        self._collect(wait=False)
        while self._workers.busy() < self._jobs - 1 and self._queued_size > self._batch_size:
            self._send(self._batch_size)
            self._workers.outdate()

    def finish(self, progress: Progress) -> None:
        """Send the remaining functions, and wait. One that still has no fragment is left for this process."""
        needed = [function for function in self._module.functions() if function.is_defined]
        self._queue, self._queued_size = [], 0
        for function in sorted(needed, key=_size):
            if function.name not in self._sent:
                self._enqueue(function)
        while self._queue or self._workers.busy():
            while self._queue and self._workers.busy() < self._jobs:
                self._send(min(self._queued_size // (2 * self._jobs), self._batch_size))
            self._collect(wait=True)
            progress("generating code", sum(function in self.fragments for function in needed), len(needed))

    def _enqueue(self, function: Function) -> None:
        size = _size(function)
        self._queue.append((function, size))
        self._queued_size += size

    def _send(self, size: int) -> None:
        batch: list[str] = []
        goal = self._queued_size - size
        while self._queue and self._queued_size >= goal:
            function, its_size = self._queue.pop()
            self._queued_size -= its_size
            if function.body.blocks:  # or else it has been freed, as only dead data names it
                batch.append(function.name)
                self._sent[function.name] = function
        with suppress(OSError):  # if the system has no process to spare, the work is left to this one
            self._workers.send(batch)

    def _work(self, batch: list[str]) -> dict[str, Fragment]:
        functions = {function.name: function for function in self._module.functions()}
        fragments = {}
        for name in batch:
            try:
                fragments[name] = self._compile(functions[name])
            except Exception:  # the parent meets it again, in its proper turn, if the function is needed at all
                continue
        return fragments

    def _collect(self, wait: bool) -> None:
        for fragments in self._workers.collect(wait):
            self.fragments |= {self._sent[name]: fragment for name, fragment in fragments.items()}


class _Settling:
    """Finds the functions that are settled, and that will probably be needed. See Note [Settled functions]."""

    def __init__(self, module: Module) -> None:
        self._optimised: set[Function] = set()
        self._waiting_for: dict[Function, list[Function]] = {}
        self._missing: dict[Function, int] = {}  # how many each still waits for
        self._unwanted: set[Function] = set()  # settled, but so far inlined wherever it was called
        self._wanted = {symbol for symbol in module.symbols.values() if not symbol.is_discardable}
        held = {symbol: mentions(symbol) for symbol in module.symbols.values() if not isinstance(symbol, Function)}
        self._wanted.update(*held.values())
        # Those that hold more than the addresses of plain data, such as strings.
        self._tables = {table for table in held if any(isinstance(x, Function) or held.get(x) for x in held[table])}

    def after(self, function: Function, mentioned: list[Symbol]) -> list[Function]:
        """Note that a function is optimised, and give the functions that this settles."""
        self._optimised.add(function)
        named = dict.fromkeys(symbol.target if isinstance(symbol, Alias) else symbol for symbol in mentioned)
        callees = [symbol for symbol in named if isinstance(symbol, Function) and symbol.has_body]
        self._wanted.update(callees)
        found = [callee for callee in callees if callee in self._unwanted]
        self._unwanted.difference_update(found)
        awaited = [callee for callee in callees if callee not in self._optimised]
        if function.is_defined and not any(map(self._may_lead_further, named)):
            self._missing[function] = len(awaited) + 1
            for callee in (*awaited, function):
                self._waiting_for.setdefault(callee, []).append(function)
        for caller in self._waiting_for.pop(function, []):
            self._missing[caller] -= 1
            if not self._missing[caller]:
                if caller in self._wanted:
                    found.append(caller)
                else:
                    self._unwanted.add(caller)
        return found

    def _may_lead_further(self, symbol: Symbol) -> bool:
        """Whether it is a constant table, a load from which may yet fold to a function that was not mentioned."""
        return symbol in self._tables and isinstance(symbol, Variable) and symbol.constant


def _size(function: Function) -> int:
    return 10 + sum(len(block.body) + 2 for block in function.body.blocks)
