"""Check that the calls, jumps and returns of a module agree with the procedures that it defines.

Needs the high-level style, so it runs before stack layout. Linear in the module, for each distinct list of results.

An integer of any width travels as a whole word, so only a difference that would put a value in another register is
a mismatch. A caller may ignore the last results, if they are in registers. A procedure that names `Sp` or an
argument register has a convention of its own, and is taken on trust.
"""

from collections.abc import Callable, Sequence
from typing import Final, NamedTuple

from lowtide.frontends.cmm import program as p
from lowtide.frontends.cmm.expressions import WORD, Address, Expression, Global, Literal, Local, Type, parts
from lowtide.frontends.cmm.graph import assigned, operands, post_order
from lowtide.frontends.cmm.registers import DOUBLES, FLOATS, SP, WORDS, argument_registers
from lowtide.ir.arithmetic import signed
from lowtide.support.errors import InputError
from lowtide.support.wording import counted

Blame = Callable[[str, p.Ending], InputError]  # makes the error for a cause and the statement that is at fault
Types = tuple[Type, ...]  # as values travel: each integer is a word

_CONVENTION_REGISTERS: Final = frozenset([SP, *WORDS, *FLOATS, *DOUBLES])
_OTHER_VIEW: Final = dict(zip(FLOATS + DOUBLES, DOUBLES + FLOATS, strict=True))


def check_calls(module: p.Module, blame: Blame) -> None:
    _Checker(module, blame).run()


class _Receiver(NamedTuple):
    """A call, or a jump over a known frame, with the locals that take the callee's results."""

    statement: p.Ending
    results: Sequence[Local]


class _Summary:
    """What a procedure returns, and who takes it."""

    def __init__(self, procedure: p.Procedure) -> None:
        blocks = post_order(procedure)[::-1]
        statements: list[p.Statement] = [statement for block in blocks for statement in (*block.body, block.end)]
        named = parts([part for statement in statements for part in (*operands(statement), *assigned(statement))])
        self.procedure = procedure
        self.endings = [block.end for block in blocks]
        self.is_trusted = any(isinstance(end, p.Transfer) for end in self.endings) or any(
            isinstance(part, Global) and part in _CONVENTION_REGISTERS for part in named
        )
        # For each list of types, a procedure that returns it. None stands for whatever unknown code returns.
        self.returns: dict[Types | None, p.Procedure] = {}
        self.tail_callers: list[_Summary] = []
        self.receivers: list[_Receiver] = []


class _Checker:
    def __init__(self, module: p.Module, blame: Blame) -> None:
        self._blame = blame
        self._summaries = {procedure.label: _Summary(procedure) for procedure in module.procedures}
        self._data = {item.name for section in module.sections for item in section.items if isinstance(item, p.Label)}

    def run(self) -> None:
        for summary in self._summaries.values():
            for ending in summary.endings:
                self._ending(summary, ending)
        self._propagate_returns()
        for summary in self._summaries.values():
            self._check_results(summary)

    def _known(self, target: Expression) -> _Summary | None:
        """The procedure at an address, if it is in this module and follows the high-level convention."""
        summary = self._summaries.get(target.label) if isinstance(target, Address) and not target.offset else None
        return None if summary is None or summary.is_trusted or summary.procedure.is_foreign else summary

    def _ending(self, caller: _Summary, ending: p.Ending) -> None:
        way_out = ending.jump if isinstance(ending, p.Call) else ending
        if isinstance(way_out, (p.Jump, p.Transfer)) and isinstance(way_out.target, Address):
            if way_out.target.label in self._data:
                raise self._blame(f"'{way_out.target.label}' is data, not a procedure", ending)
        if isinstance(ending, p.Return):
            caller.returns[None if ending.depth else _travelling(ending.values)] = caller.procedure
        elif isinstance(ending, p.Jump):
            self._jump(caller, ending)
        elif isinstance(ending, p.Call) and (callee := self._known(ending.jump.target)):
            self._check_arguments(ending, ending.jump, callee.procedure)
            if not ending.jump.frame and not callee.procedure.frame:
                callee.receivers.append(_Receiver(ending, ending.results))
        elif isinstance(ending, p.Transfer) and (callee := self._known(ending.target)):
            self._check_registers(ending, callee.procedure)

    def _jump(self, caller: _Summary, jump: p.Jump) -> None:
        callee = self._known(jump.target)
        if callee is not None:
            self._check_arguments(jump, jump, callee.procedure)
        if callee is not None and not jump.frame and not jump.depth and not callee.procedure.frame:
            callee.tail_callers.append(caller)
            return
        caller.returns[None] = caller.procedure
        continuation = self._known(jump.frame[0]) if jump.frame else None
        if continuation is not None:
            if not jump.depth and len(jump.frame) < len(continuation.procedure.frame):
                size = counted(len(continuation.procedure.frame), "word")
                raise self._blame(
                    f"a frame of '{continuation.procedure.label}' has {size}, not {len(jump.frame)}", jump
                )
            if callee is not None and not callee.procedure.frame:
                callee.receivers.append(_Receiver(jump, continuation.procedure.parameters))

    # Arguments.

    def _check_arguments(self, statement: p.Ending, jump: p.Jump, callee: p.Procedure) -> None:
        parameters, given = callee.parameters, len(jump.arguments)
        in_registers = len(argument_registers([parameter.type for parameter in parameters]))
        has_pushed_the_rest = bool(jump.frame or jump.depth) and in_registers <= given < len(parameters)
        if given != len(parameters) and not has_pushed_the_rest:
            raise self._blame(f"'{callee.label}' takes {counted(len(parameters), 'argument')}, not {given}", statement)
        for number, (argument, parameter) in enumerate(zip(jump.arguments, parameters, strict=False), 1):
            if argument is None:
                continue
            which = f"argument {number} of '{callee.label}'"
            if _travelling([argument]) != _travelling([parameter]):
                raise self._blame(f"{which} must be {parameter.type}, not {argument.type}", statement)
            if isinstance(argument, Literal) and not _fits_in(argument, parameter.type):
                raise self._blame(f"{which} does not fit in {parameter.type}", statement)

    def _check_registers(self, transfer: p.Transfer, callee: p.Procedure) -> None:
        registers = argument_registers([parameter.type for parameter in callee.parameters])
        for register, parameter in zip(registers, callee.parameters, strict=False):
            if register not in transfer.registers and _OTHER_VIEW.get(register) not in transfer.registers:
                cause = f"'{callee.label}' takes '{parameter.name}' in {register.name}, which this jump does not pass"
                raise self._blame(cause, transfer)

    # Results.

    def _propagate_returns(self) -> None:
        """Add to each procedure's returns those of the procedures that it jumps to."""
        pending = [(summary, types) for summary in self._summaries.values() for types in summary.returns]
        for callee, types in pending:
            for caller in callee.tail_callers:
                if types not in caller.returns:
                    caller.returns[types] = callee.returns[types]
                    pending.append((caller, types))

    def _check_results(self, callee: _Summary) -> None:
        """Refuse a call that cannot take what its callee returns.

        An argument may choose what a procedure returns, so a return that suits one call need not suit them all.
        """
        receivers = {_travelling(receiver.results): receiver for receiver in reversed(callee.receivers)}
        for taken, receiver in reversed(receivers.items()):
            unsuited = [types for types in callee.returns if types is not None and not _can_take(taken, types)]
            for types in unsuited:
                if types not in receivers or len(unsuited) == len(callee.returns):
                    origin = callee.returns[types]
                    route = "" if origin is callee.procedure else f", by a jump to '{origin.label}'"
                    verb = "returns" if len(callee.returns) == 1 else "may return"
                    wanted = _spelt([local.type for local in receiver.results])
                    cause = f"'{callee.procedure.label}' {verb} {_spelt(types)}{route}, but this takes {wanted}"
                    raise self._blame(cause, receiver.statement)


def _travelling(values: Sequence[Expression]) -> Types:
    return tuple(value.type if value.type.is_float else WORD for value in values)


def _can_take(taken: Types, returned: Types) -> bool:
    """Whether a caller gets the results that it expects, and none is left on the stack."""
    ignores_only_registers = len(argument_registers(returned)) == len(returned)
    return taken == returned or (taken == returned[: len(taken)] and ignores_only_registers)


def _fits_in(number: Literal, type_: Type) -> bool:
    return -(1 << type_.bits - 1) <= signed(number.value, number.type.bits) < 1 << type_.bits


def _spelt(types: Sequence[Type]) -> str:
    return f"({', '.join(type_.name for type_ in types)})" if types else "nothing"
