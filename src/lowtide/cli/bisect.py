"""`lowtide bisect`: search over fuel for the first rewrite that makes a check fail, and show what it did."""

import difflib
import os
import shlex
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from subprocess import DEVNULL
from typing import Final

from lowtide.analysis.verifier import verify
from lowtide.cli.flags import SUFFIXES
from lowtide.cli.linking import scratch_folder
from lowtide.cli.system import ending, running
from lowtide.driver.compilation import Options, compile_inputs
from lowtide.frontends.llvm.printer import print_function
from lowtide.ir.module import Function, Module
from lowtide.ir.monitor import Monitor
from lowtide.opt.pipeline import PASSES
from lowtide.support.errors import InputError, InternalError, UsageError
from lowtide.support.files import write_file
from lowtide.support.inputs import Input, read_file

UNLIMITED: Final = 1 << 60  # still a limit, so that the rewrites are counted in one order


class _StageRecord:
    """Records the stage in which the fuel runs out, and the code after it, or after the stage numbered `wanted`."""

    def __init__(self, wanted: int | None) -> None:
        self.monitor = Monitor()
        self.monitor.before = self._note
        self.wanted = wanted
        self.module: Module | None = None
        self.stages: list[tuple[str, Function | None]] = []
        self.code: list[str] | None = None

    def watch(self, module: Module) -> None:
        self.module = module

    def _note(self, name: str, function: Function | None) -> None:
        if self.wanted is None and self.monitor.fuel.is_spent:
            self.wanted = len(self.stages) - 1
        if self.wanted == len(self.stages) - 1 and self.module is not None:
            last_name, last_function = self.stages[-1]
            if any(pass_.name == last_name for pass_ in PASSES):
                shown = self.module.functions() if last_function is None else [last_function]
                self.code = "\n".join(map(_text_of, shown)).splitlines()
        self.stages.append((name, function))


def _text_of(function: Function) -> str:
    function.body.tidy()
    return print_function(function)


class _Search:
    def __init__(self, inputs: Sequence[Input], options: Options, check: str, timeout: float, verifies: bool) -> None:
        self._inputs = inputs
        self._options = options
        self._check = check
        self._timeout = timeout
        self._verifies = verifies
        self.spent = 0  # by the latest compile

    def fault_at(self, fuel: int) -> str:
        """Compile with this much fuel and run the check. Return what went wrong, or an empty string."""
        monitor = Monitor(self._verifies, _verify if self._verifies else None)
        try:
            data, _ = compile_inputs(self._inputs, self._options._replace(fuel=fuel), monitor)
            fault = self._run_check(data)
        except InternalError as error:
            fault = str(error)
        self.spent = monitor.fuel.spent
        print(f"--fuel {min(fuel, self.spent)}: {fault or 'the check passes'}", file=sys.stderr, flush=True)
        return fault

    def _run_check(self, data: bytes) -> str:
        with scratch_folder() as folder:
            output, log = os.path.join(folder, "output" + SUFFIXES[self._options.emit]), os.path.join(folder, "log")
            write_file(output, data)
            try:
                status = _run_shell(self._check.replace("{}", shlex.quote(output)), log, self._timeout)
            except subprocess.TimeoutExpired:
                return f"the check takes more than {self._timeout:g} s"
            last_line = read_file(log).text.strip().splitlines()[-1:]
        return ": ".join([f"the check fails with {ending(status)}", *last_line]) if status else ""

    def _record_stages(self, fuel: int, wanted: int | None) -> tuple[_StageRecord, list[str]]:
        """Compile with this much fuel, and return the record of its stages and the assembly text."""
        record, options = _StageRecord(wanted), self._options._replace(fuel=fuel, emit="asm")
        try:
            text = compile_inputs(self._inputs, options, record.monitor, on_linked=record.watch)[0]
            return record, text.decode(errors="replace").splitlines()
        except InternalError as error:
            return record, [str(error)]

    def describe(self, fuel: int) -> list[str]:
        """Report the last rewrite that this fuel allows: as a change to the IR if it can, or else to the assembly."""
        after, new_assembly = self._record_stages(fuel, None)
        number = len(after.stages) - 1 if after.wanted is None else after.wanted
        before, old_assembly = self._record_stages(fuel - 1, number)
        name, function = after.stages[number]
        lines = [f"Rewrite {fuel} is the first that makes the check fail.", f"pass: {name}"]
        lines.append("on: the whole module" if function is None else f"on: {function}")
        if after.monitor.fuel.last_rule:
            lines.append(f"rule: {after.monitor.fuel.last_rule}")
        old, new = before.code, after.code
        if old is None or new is None or old == new:
            old, new = old_assembly, new_assembly
        return [*lines, *difflib.unified_diff(old, new, "before", "after", n=5, lineterm="")]


def _verify(_: str, function: Function) -> None:
    verify(function.body)


def _run_shell(command: str, log: str, timeout: float) -> int:
    """Run a command in a process group of its own, so that whatever it starts can be stopped along with it."""
    shell = ["/bin/sh", "-c", command]
    with (
        open(log, "wb") as errors,
        running(shell, _kill_group, stdin=DEVNULL, stdout=DEVNULL, stderr=errors, process_group=0) as check,
    ):
        return check.wait(timeout)


def _kill_group(leader: subprocess.Popen[bytes]) -> None:
    with suppress(ProcessLookupError):
        os.killpg(leader.pid, signal.SIGKILL)


def bisect(inputs: Sequence[Input], options: Options, check: str, timeout: float, verifies: bool) -> str:
    """Find the first rewrite that makes a check fail, and return a report on it."""
    if "{}" not in check:
        raise UsageError("the check must have {} where the compiled file goes")
    search = _Search(inputs, options, check, timeout, verifies)
    if not search.fault_at(UNLIMITED if options.fuel is None else options.fuel):
        raise InputError("the check passes with every rewrite, so there is nothing to find")
    good, bad = 0, search.spent
    if not bad or search.fault_at(0):
        raise InputError("the check fails even with no optional rewrite, so none is to blame")
    while bad - good > 1:
        middle = (good + bad) // 2
        if search.fault_at(middle):
            bad = middle
        else:
            good = middle
    return "\n".join([*search.describe(bad), ""])
