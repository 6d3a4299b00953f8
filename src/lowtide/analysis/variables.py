"""Find what a variable holds at first, and how it is used if its address goes only into plain accesses."""

from lowtide.analysis.aliasing import is_plain_write
from lowtide.ir import ops
from lowtide.ir.arithmetic import signed
from lowtide.ir.graph import Node
from lowtide.ir.layout import DataLayout, store_size
from lowtide.ir.queries import split_offset
from lowtide.ir.symbols import Reference, Variable
from lowtide.ir.types import Type


def constant_at(address: Node) -> tuple[Variable, int] | None:
    """The variable and the offset that an address points at, if that holds for ever what this module gives it."""
    base, offset = split_offset(address)
    variable = base.aux
    if base.op != ops.ADDRESS or not isinstance(variable, Variable) or not variable.constant:
        return None
    is_certain = variable.has_body and not variable.is_interposable and not variable.retained
    return (variable, offset) if is_certain else None


def initial_value(layout: DataLayout, variable: Variable, offset: int, type_: Type) -> int | Reference | None:
    """What a load would give at first, if that is plain bits or the whole of one address."""
    data, size = variable.data, store_size(type_)
    if data is None or not 0 <= offset <= variable.size - size:
        return None
    if not any(start in data.references for start in range(offset - 7, offset + size)):
        return layout.from_bytes(data.read(offset, size)) & (1 << type_.bits) - 1
    reference = data.references.get(offset)
    return reference if reference is not None and reference.base is None and reference.size == size else None


class Accesses:
    """The loads, stores, copies and fills of one variable."""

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
    """The accesses to a variable, or None if its address has any other use.

    `uses` has each user of the variable's address, with the node that is that address.
    """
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
