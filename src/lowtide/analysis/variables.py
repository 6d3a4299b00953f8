"""How a module uses one of its variables, if the address goes nowhere but into plain accesses."""

from lowtide.analysis.aliasing import is_plain_write
from lowtide.ir import ops
from lowtide.ir.arithmetic import signed
from lowtide.ir.graph import Node
from lowtide.ir.layout import store_size
from lowtide.ir.types import Type


class Accesses:
    def __init__(self) -> None:
        self.offsets: dict[Node, int] = {}  # of the loads and stores at known places
        self.has_others = False
        self.is_written = False

    def fields(self) -> dict[int, Type] | None:
        """The type at each offset, if every access is to the whole of one field."""
        fields: dict[int, Type] = {}
        for node, offset in self.offsets.items():
            type_ = node.type if node.op == ops.LOAD else node.inputs[1].type
            if fields.setdefault(offset, type_) is not type_:
                return None
        end = 0
        for offset in sorted(fields):
            if offset < end:
                return None
            end = offset + store_size(fields[offset])
        return None if self.has_others else fields


def accesses_to(uses: list[tuple[Node, Node]]) -> Accesses | None:
    """From each user of the variable's address, with the node that is that address."""
    found = Accesses()
    pending: list[tuple[Node, Node, int | None]] = [(user, pointer, 0) for user, pointer in uses]
    for user, pointer, offset in pending:
        if user.op == ops.PTRADD:
            step = user.inputs[1]
            further = None if offset is None or step.op != ops.CONST else offset + signed(step.value, 64)
            pending += [(other, user, further) for other in user.uses]
            continue
        if (user.op != ops.LOAD and not is_plain_write(user)) or (user.op == ops.STORE and user.inputs[1] is pointer):
            return None
        found.is_written |= user.op != ops.LOAD and user.inputs[0] is pointer
        if offset is not None and user.op in (ops.LOAD, ops.STORE):
            found.offsets[user] = offset
        else:
            found.has_others = True
    return found
