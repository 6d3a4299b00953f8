"""How an ABI describes where the arguments and results of a call go."""

from typing import Final

from lowtide.ir.attributes import CallSite, Parameter, Signature
from lowtide.ir.graph import Node
from lowtide.ir.types import Type

ON_STACK = -1


class Place:
    """A register, or an offset among the stack arguments, that holds one value of a legal type."""

    def __init__(self, type_: Type, register: int = ON_STACK, offset: int = 0) -> None:
        self.type: Final = type_
        self.register: Final = register
        self.offset: Final = offset

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Place) and self._fields() == other._fields()

    def __hash__(self) -> int:
        return hash(self._fields())

    def _fields(self) -> tuple[object, ...]:
        return type(self), self.type, self.register, self.offset


class Carrier:
    """How `count` scalars travel: one, or the lanes of a vector.

    Each is widened to `lane`. Laid side by side as in memory, and padded at the end, they are then
    cut up to fill `places`. With `copy_size`, the one leaf is an address, and that many bytes from
    there are copied to the one place. If `by_reference`, the one place has the address of a copy of the scalars.
    """

    def __init__(
        self,
        lane: Type,
        places: tuple[Place, ...],
        count: int = 1,
        signed: bool = False,
        copy_size: int | None = None,
        by_reference: bool = False,
    ) -> None:
        self.lane: Final = lane
        self.places: Final = places
        self.count: Final = count
        self.signed: Final = signed
        self.copy_size: Final = copy_size
        self.by_reference: Final = by_reference
        self.echo: Place | None = None  # where the one leaf's bits go as well, for a callee that may look in either

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Carrier) and self._fields() == other._fields()

    def __hash__(self) -> int:
        return hash(self._fields())

    def _fields(self) -> tuple[object, ...]:
        return self.lane, self.places, self.count, self.signed, self.copy_size, self.by_reference, self.echo

    def is_plain(self, leaf: Type) -> bool:
        """Whether it takes one leaf of this type to one place, as it is."""
        is_single = self.count == len(self.places) == 1 and self.copy_size is None
        return is_single and leaf is self.lane is self.places[0].type


class CallPlan:
    def __init__(self, callee_pops: bool = False) -> None:
        self.arguments: list[Carrier] = []
        self.results: list[Carrier] = []
        self.result_pointer: Place | None = None  # set if the result is too large for registers, and goes there
        self.returned_pointer: Place | None = None  # where the callee hands that address, or an `sret` one, back
        self.stack_size = 0
        self.stack_alignment = 0  # that the vectors among its stack arguments need
        self.callee_pops = callee_pops
        self.results_must_be_taken = False  # even by a caller that has no use for them
        self.preserved: frozenset[int] | None = None  # the registers that the callee keeps, unless it is the usual ones
        self.may_be_jump = True  # whether its arguments survive the taking down of the caller's frame
        self.integers_used = self.floats_used = 0  # registers, by the arguments
        self.stack_used = 0  # `stack_size` without its padding
        # The registers of the arguments, and of the results, if each leaf goes to one as it is. Lowering notes these.
        self.plain_arguments: tuple[Place, ...] | None = None
        self.plain_results: tuple[Place, ...] | None = None

    def result_registers(self) -> list[int]:
        places = [place for carrier in self.results for place in carrier.places]
        return [place.register for place in [*places, self.returned_pointer] if place is not None]

    def stack_given_up(self, is_jump: bool) -> int:
        """The bytes of arguments that a jump passes on, or that a callee takes off the stack."""
        return self.stack_size if self.callee_pops else self.stack_used if is_jump else 0


class LoweredCall(CallSite):
    """The site of a lowered call, whose inputs are the callee and then one value for each of `argument_places`."""

    def __init__(
        self,
        signature: Signature,
        attributes: frozenset[str],
        plan: CallPlan,
        argument_places: tuple[Place, ...],
        result_places: tuple[Place, ...],
    ) -> None:
        super().__init__(signature, attributes)
        self.plan: Final = plan
        self.argument_places: Final = argument_places
        self.result_places: Final = result_places

    def argument_types(self) -> list[Type]:
        return [place.type for place in self.argument_places]


class RegisterParameter(Parameter):
    """A parameter of a lowered function: the value of one register on entry."""

    def __init__(self, place: Place) -> None:
        super().__init__(place.type)
        self.place: Final = place


def lowered_site(call: Node) -> LoweredCall:
    site = call.site
    assert isinstance(site, LoweredCall), call
    return site


def place_of_parameter(param: Node) -> Place:
    parameter = param.parameter
    assert isinstance(parameter, RegisterParameter), param
    return parameter.place
