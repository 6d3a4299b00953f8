"""Report the calls that survive optimisation though `__attribute__((error))` or `((warning))` objects to them."""

from lowtide.ir.module import Function, Module
from lowtide.ir.monitor import Monitor
from lowtide.ir.queries import all_calls, callee_of
from lowtide.ir.requests import value_of
from lowtide.support.errors import InputError


def has_forbidden_callees(module: Module) -> bool:
    functions = [symbol for symbol in module.symbols.values() if isinstance(symbol, Function)]
    return any(word.startswith("dontcall-") for function in functions for word in function.attributes)


def report_forbidden_calls(module: Module, monitor: Monitor) -> None:
    for function in module.functions():
        for call in all_calls(function.body) if function.is_defined else []:
            callee = callee_of(call)
            if callee is None:
                continue
            where = f"in {function}" if call.line is None else f"at {call.line.file}:{call.line.line}"
            if (message := value_of(callee.attributes, "dontcall-error")) is not None:
                raise InputError(f"the call to {callee} {where} is declared an error: {message}", function.place)
            if (message := value_of(callee.attributes, "dontcall-warn")) is not None:
                monitor.warn(f"the call to {callee} {where} is declared to deserve a warning: {message}")
