"""How a target describes where the arguments and results of a call go."""

from dataclasses import dataclass, field

from lowtide.ir.attributes import CallSite
from lowtide.ir.types import Type

ON_STACK = -1


@dataclass(frozen=True)
class Place:
    """A register, or an offset among the stack arguments, that holds one value of a legal type."""

    type: Type
    register: int = ON_STACK
    offset: int = 0


@dataclass(frozen=True)
class Carrier:
    """How `count` leaves travel.

    Each is widened to `lane`. Laid side by side as in memory, and padded at the end, they are then
    cut up to fill `places`. With `copy_size`, the one leaf is an address, and that many bytes from
    there are copied to the one place.
    """

    lane: Type
    places: tuple[Place, ...]
    count: int = 1
    signed: bool = False
    copy_size: int | None = None


@dataclass
class CallPlan:
    arguments: list[Carrier] = field(default_factory=list)
    results: list[Carrier] = field(default_factory=list)
    result_pointer: Place | None = None  # set if the result is too large for registers, and goes to this address
    returned_pointer: Place | None = None  # where the callee hands that address, or an `sret` one, back
    stack_size: int = 0
    callee_pops: bool = False
    results_must_be_taken: bool = False  # even by a caller that has no use for them
    used: tuple[int, int, int] = (0, 0, 0)  # integer registers, float registers and stack bytes, with no padding


@dataclass(frozen=True)
class LoweredCall(CallSite):
    """After lowering, a call's inputs are the callee and then one value for each of `argument_places`."""

    plan: CallPlan = field(default_factory=CallPlan)
    argument_places: tuple[Place, ...] = ()
    result_places: tuple[Place, ...] = ()
