"""Build programs with the runtime, as `lowtide build` does, but with one compile for several settings."""

import subprocess
from argparse import Namespace
from pathlib import Path

from lowtide.analysis.verifier import verify
from lowtide.cli.runtime import Start
from lowtide.driver.compilation import Options, compile_inputs
from lowtide.ir.monitor import Monitor
from lowtide.support.inputs import Input
from lowtide.targets import choose_target
from tests.toolchain import HOST, PATIENCE, Toolchain

DEFAULTS = {"gc_stress": False, "gc_stats": False, "max_heap": 0, "max_stack": 0}


class Program:
    def __init__(self, toolchain: Toolchain, name: str, text: str, level: int = 2) -> None:
        self._toolchain = toolchain
        self._target = choose_target(toolchain.target)
        self._settings = Namespace(**DEFAULTS)
        self._start = Start([name], self._settings)
        # The graphs differ little between targets, so they are verified for one.
        after = (lambda _, function: verify(function.body)) if toolchain.target == HOST else None
        monitor = Monitor(verify=True, after=after)
        options = Options(level, self._target, is_static=True)
        data, _ = compile_inputs([Input(name, text)], options, monitor, on_linked=self._start.find)
        self._object = toolchain.file(".o", data)

    def link(self, *others: Path, **settings: int) -> Path:
        vars(self._settings).update(DEFAULTS | settings)
        objects = [self._toolchain.file(".o", data) for data in self._start.objects(self._target).values()]
        return self._toolchain.link(self._object, *objects, *others)

    def output(self, **settings: int) -> str:
        return self._toolchain.run(self.link(**settings))

    def outcome(self, **settings: int) -> subprocess.CompletedProcess[str]:
        """For a run that may fail, or say something on standard error."""
        command = [*self._toolchain.emulator, self.link(**settings)]
        return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)

    def statistics(self, **settings: int) -> tuple[str, dict[str, float]]:
        done = self.outcome(gc_stats=True, **settings)
        assert done.returncode == 0, done.stderr
        return done.stdout, {line[:20].strip(): float(line[20:].split()[0]) for line in done.stderr.splitlines()}
