"""The small procedures that a module's generated code shares, one of each kind for each signature that needs it."""

from collections.abc import Sequence

from lowtide.frontends.cmm import program as p
from lowtide.frontends.cmm.builder import Builder
from lowtide.frontends.cmm.expressions import WORD, Address, Type, literal


class Stubs:
    """Adds each stub to a module when it is first asked for."""

    def __init__(self, module: p.Module) -> None:
        self._module = module
        self._made: dict[tuple[object, ...], Address] = {}

    def guard(self, parameters: tuple[Type, ...], results: tuple[Type, ...]) -> Address:
        """The stub for a call in a `try_`. It takes some code and its arguments, and gives two zeros and the result.

        The runtime's handler, in the frame under it, gives a one and what was thrown instead.
        """
        key = "guard", parameters, results
        if key not in self._made:
            b = self._start(key, [WORD, *parameters])
            (code, *arguments), given = b.procedure.parameters, list(map(b.procedure.new_local, results))
            b.check_stack()
            b.call(given, code, arguments)
            b.return_([literal(0), literal(0), *given])
        return self._made[key]

    def restart(self, parameters: tuple[Type, ...]) -> Address:
        """The stub for a function whose first check fails. It takes the function's arguments and then its code.

        It collects, or grows the stack, and starts the function again, which thus needs no return point for that.
        """
        key = "restart", parameters
        if key not in self._made:
            b = self._start(key, [*parameters, WORD])
            *arguments, code = b.procedure.parameters
            b.call([], Address("stg_gc_noregs"), []).is_to_collector = True
            b.jump(code, arguments)
        return self._made[key]

    def retry(self, call: p.Call) -> p.Block:
        """The block for a heap check that fails after a call. Its stub collects, and gives the results again."""
        results = tuple([result.type for result in call.results])
        key = "resume", results
        if key not in self._made:
            b = self._start(key, results)
            b.call([], Address("stg_gc_noregs"), []).is_to_collector = True
            b.return_(b.procedure.parameters)
        return p.Block(end=p.Retry(call, self._made[key]))

    def _start(self, key: tuple[object, ...], parameters: Sequence[Type]) -> Builder:
        procedure = p.Procedure(f"${key[0]}{len(self._made)}")
        procedure.parameters = list(map(procedure.new_local, parameters))
        self._module.procedures.append(procedure)
        self._made[key] = Address(procedure.label)
        return Builder(procedure)
