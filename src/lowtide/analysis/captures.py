"""Follow a pointer through a function: which calls it is lent to, and where it is captured.

A pointer is captured where a copy of it may outlive the node that it is given to: stored, turned into a number,
returned, or passed to a parameter that is not `nocapture`. Linear in the uses of the pointer.
"""

from typing import Final

from lowtide.ir import ops
from lowtide.ir.attributes import Parameter, Signature
from lowtide.ir.graph import Block, Node
from lowtide.ir.module import Function
from lowtide.ir.queries import callee_of, suspends, writes_nothing
from lowtide.ir.types import PTR

MOST_SHARED_USES: Final = 500  # past a phi or a select, which other pointers' walks may visit too
MOST_ARGUMENTS: Final = 64

_NO_PROMISES: Final[frozenset[str]] = frozenset()
_BY_VALUE: Final = frozenset(["nocapture", "readonly"])


class PointerUses:
    """What one function does with a pointer, and with all that it derives from it."""

    __slots__ = ("captures", "is_lost", "is_written", "loans", "merges")

    def __init__(self, root: Node) -> None:
        self.merges: set[Node] = set()  # the phis and selects that it flows into
        self.loans: dict[Node, bool] = {}  # the calls that do not capture it, and whether each may write through it
        self.captures: dict[Block, None] = {}
        self.is_lost = False  # whether a floating node captures it, which may happen anywhere
        self.is_written = False  # through it, by this function or by a call that it is lent to
        pointers = [root]
        allowance = MOST_SHARED_USES
        for pointer in pointers:
            allowance -= len(pointer.uses) if self.merges else 0
            if allowance < 0:
                self.is_lost = True
                return
            for user in pointer.uses:
                op = user.op
                if op == ops.PTRADD:
                    pointers.append(user)
                elif op == ops.PHI or op == ops.SELECT:
                    if user not in self.merges:
                        self.merges.add(user)
                        pointers.append(user)
                elif op != ops.LOAD and not ops.TRAITS[op] & ops.COMPARES:
                    self._note(user, pointer)
                    if self.is_lost:
                        return

    @property
    def is_captured(self) -> bool:
        return self.is_lost or bool(self.captures)

    def _note(self, user: Node, pointer: Node) -> None:
        op, inputs = user.op, user.inputs
        if (op == ops.STORE and inputs[1] is not pointer) or (op in ops.BULK and not user.aux):
            self.is_written |= inputs[0] is pointer
        elif (op == ops.CALL or op == ops.INVOKE) and len(inputs) <= MOST_ARGUMENTS:
            for index, argument in enumerate(inputs):
                if argument is pointer:
                    self._pass(user, index)
        elif user.pinned:
            self.captures[user.block] = None
        else:
            self.is_lost = True

    def _pass(self, call: Node, index: int) -> None:
        promises = promises_for(call, index - 1) if index else _NO_PROMISES
        if "nocapture" in promises:
            writes = "readonly" not in promises and not writes_nothing(call)
            self.loans[call] = writes or self.loans.get(call, False)
            self.is_written |= writes
        else:
            self.captures[call.block] = None


def promises_for(call: Node, index: int) -> frozenset[str]:
    """The attributes that a call or its callee gives to the argument's leaf of this index."""
    at_site, callee = call.site.signature.leaf_parameters(), callee_of(call)
    if index >= len(at_site) or suspends(call):
        return _NO_PROMISES
    if at_site[index].by_value:
        return _BY_VALUE
    declared = [] if callee is None else callee.signature.leaf_parameters()
    if index < len(declared) <= len(at_site) and declared[index].type is PTR:
        return at_site[index].attributes | declared[index].attributes
    return at_site[index].attributes


def signature_with_promises(function: Function) -> Signature | None:
    """A function's signature with `nocapture` and `readonly` wherever its body bears them out, if any is new."""
    signature, params, start = function.signature, function.body.params, 0
    parameters = []
    for parameter in signature.parameters:
        is_open = parameter.type is PTR and not _BY_VALUE <= parameter.attributes and not parameter.by_value
        parameters.append(_with_promises(parameter, PointerUses(params[start])) if is_open else parameter)
        start += parameter.type.leaf_count
    if tuple(parameters) == signature.parameters:
        return None
    return Signature(signature.result, tuple(parameters), signature.fixed_count, signature.convention)


def _with_promises(parameter: Parameter, uses: PointerUses) -> Parameter:
    if uses.is_captured:
        return parameter
    return parameter.with_attributes(frozenset(["nocapture"]) if uses.is_written else _BY_VALUE)
