"""The table of Cmm's passes, which leave a module in the explicit style and ready to lower."""

from collections.abc import Callable
from typing import Final

from lowtide.frontends.cmm.liveness import Liveness
from lowtide.frontends.cmm.program import Module, Procedure
from lowtide.frontends.cmm.sink import Sinker
from lowtide.frontends.cmm.stack_layout import lay_out_stack
from lowtide.ir.fuel import Fuel
from lowtide.ir.monitor import Monitor


def _lay_out(module: Module, procedure: Procedure, fuel: Fuel) -> None:
    lay_out_stack(module, procedure, Liveness(procedure).rewrite(fuel))


def _sink(module: Module, procedure: Procedure, fuel: Fuel) -> None:
    if procedure.has_early_loads and not fuel.is_spent:
        Sinker(procedure).rewrite(fuel)


PASSES: Final[dict[str, Callable[[Module, Procedure, Fuel], None]]] = {"stack-layout": _lay_out, "sink": _sink}


def lay_out(module: Module, fuel: Fuel, monitor: Monitor | None = None) -> None:
    """Run all the passes over a module. At -O0, give it no fuel."""
    monitor = monitor or Monitor()
    for name, run in PASSES.items():
        with monitor.stage(name):
            for procedure in module.procedures:
                run(module, procedure, fuel)
            if monitor.show is not None:
                monitor.show(name, module)
