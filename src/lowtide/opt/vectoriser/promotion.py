"""Scalar replacement: keep array elements in registers across a loop.

An element whose address does not change in a loop is loaded before it and stored after it. An element that one trip
stores and the next loads is carried from the one to the other. The ordinary passes do both where the types prove that
arrays differ; in a tree, the version's tests have seen to that.
"""

from abc import ABC, abstractmethod

from lowtide.analysis.forms import Form
from lowtide.ir.graph import Node
from lowtide.opt.vectoriser.tree import Access, Carried, For, Nest, Statement, substitute


class Promotion(ABC):
    """Rewrites one loop, and gives the statements to go `before` and `after` it. A subclass knows the dependences."""

    def __init__(self, nest: Nest, loop: For) -> None:
        self._nest = nest
        self._loop = loop
        self.before: list[Statement] = []
        self.after: list[Statement] = []

    def run(self) -> None:
        loop = self._loop
        for access in [x for x in loop.body if isinstance(x, Access)]:
            if (
                access in loop.body
                and access.guard is None
                and all(map(self._nest.is_outside, access.address.symbols()))
            ):
                if not access.address.has(loop.index):
                    self._keep_in_register(access)
                elif not access.is_store:
                    self._carry_from_store(access)

    def _own_accesses_at(self, address: Form, model: Access) -> list[Access]:
        accesses = [x for x in self._loop.body if isinstance(x, Access) and x.address == address]
        return [x for x in accesses if x.value.type is model.value.type and (x.guard is None or not x.is_store)]

    @abstractmethod
    def only_meets(self, access: Access, group: list[Access]) -> bool:
        """Whether an access has no dependence, within one run of the loop, on any access outside a group."""

    @abstractmethod
    def is_next_to_write(self, store: Access, load: Access) -> bool:
        """Whether no other store comes between one and the load of its element on the next trip."""

    def _outside(self, model: Access, is_store: bool, address: Form, value: Node) -> Access:
        access = Access(is_store, address, value, model.alignment, self._loop.guard)
        access.tag, access.line = model.tag, model.line
        return access

    def _load_before(self, model: Access, address: Form) -> Node:
        leaf = self._nest.placeholder(model.value.type)
        self.before.append(self._outside(model, False, address, leaf))
        return leaf

    def _replace(self, load: Access, value: Node) -> None:
        self._loop.body.remove(load)
        substitute(self._nest, [self._loop], {load.value: value})

    def _keep_in_register(self, access: Access) -> None:
        nest, loop, type_ = self._nest, self._loop, access.value.type
        group = self._own_accesses_at(access.address, access)
        stores = [x for x in group if x.is_store]
        if not self.only_meets((stores or group)[0], group):
            return
        first = nest.builder.graph.undef(type_) if group[0].is_store else self._load_before(access, access.address)
        phi = current = nest.placeholder(type_) if stores else first
        for member in group:
            if member.is_store:
                current = member.value
                loop.body.remove(member)
            else:
                self._replace(member, current)
        if stores:
            carried = next((x for x in loop.carried if x.next is current and group[0].is_store), None)
            if carried is None:
                carried = Carried(phi, first, current, nest.placeholder(type_))
                loop.carried.append(carried)
            self.after.append(self._outside(stores[-1], True, access.address, carried.result))

    def _carry_from_store(self, load: Access) -> None:
        """Replace a load by what the trip before stored, as in `a[j] = a[j - 1] + x`."""
        nest, loop = self._nest, self._loop
        stride = load.address.coefficient(loop.index)
        stores = [x for x in self._own_accesses_at(load.address + stride, load) if x.is_store]
        if len(stores) != 1 or stride.has(loop.index) or loop.body.index(stores[0]) < loop.body.index(load):
            return
        if any(map(nest.sources, load.address.symbols())) or not self.is_next_to_write(stores[0], load):
            return
        first = self._load_before(load, load.address.substituted(loop.index, loop.start))
        carried = Carried(nest.placeholder(first.type), first, stores[0].value, nest.placeholder(first.type))
        loop.carried.append(carried)
        self._replace(load, carried.phi)
