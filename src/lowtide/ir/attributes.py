"""What nodes and functions say about themselves besides their inputs."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from lowtide.ir.types import VOID, Type

if TYPE_CHECKING:
    from lowtide.ir.module import Symbol


@dataclass(frozen=True)
class Parameter:
    """A parameter or a result, with its original type and the attributes that matter."""

    type: Type
    attributes: frozenset[str] = frozenset()
    pointee: Type = VOID  # of `byval` and `sret`
    alignment: int = 0

    @property
    def by_value(self) -> bool:
        """Whether this points at a copy that the call itself makes."""
        return "byval" in self.attributes


@dataclass(frozen=True)
class Signature:
    """A function's type. At a variadic call, `parameters` lists the extra arguments too."""

    result: Parameter
    parameters: tuple[Parameter, ...]
    fixed_count: int | None = None  # None unless variadic
    convention: str = "ccc"

    @staticmethod
    def of(result: Type, *parameters: Type) -> "Signature":
        return Signature(Parameter(result), tuple(map(Parameter, parameters)))

    @property
    def variadic(self) -> bool:
        return self.fixed_count is not None

    def leaf_parameters(self) -> list[Parameter]:
        """For each leaf of the arguments, the parameter that it is part of."""
        return [parameter for parameter in self.parameters for _ in range(parameter.type.leaf_count)]

    def agrees_with(self, other: "Signature") -> bool:
        """Whether a call with one signature may take the body of a function with the other."""
        return self._shape() == other._shape()

    def _shape(self) -> tuple[object, ...]:
        parameters = [(parameter.type.leaves(), parameter.by_value) for parameter in self.parameters]
        return self.result.type.leaves(), parameters, self.fixed_count, self.convention


@dataclass(frozen=True)
class CallSite:
    signature: Signature
    attributes: frozenset[str] = frozenset()  # function attributes, and "tail", "musttail" or "notail"
    inlined_by: tuple[int, ...] = field(default=(), kw_only=True)  # like `Scope.calls`


@dataclass(frozen=True)
class Clauses:
    """What a landing pad stops for, in order: a type to catch (None for all), or a tuple of permitted types."""

    handlers: "tuple[Symbol | tuple[Symbol | None, ...] | None, ...]"
    cleanup: bool


@dataclass(eq=False)
class AccessType:
    """A type for alias analysis: a scalar has its parent as its one member."""

    members: list[tuple[int, "AccessType"]] = field(default_factory=list)


@dataclass(eq=False)
class AccessTag:
    """An access to a scalar of type `scalar`, at `offset` within an object of type `base`."""

    base: AccessType
    scalar: AccessType
    offset: int
    verdicts: dict["AccessTag", bool] = field(default_factory=dict)  # a memo for alias queries


@dataclass(frozen=True)
class Scope:
    """When a slot is alive. See Note [Scopes]."""

    calls: tuple[int, ...] = ()  # the inlined calls that it came in by, outermost first
    number: int = 0  # among the slots of the function that it was written in
    companions: int = -1  # the set of those that may be alive when it starts

    def is_apart_from(self, other: "Scope") -> bool:
        return not (self.companions >> other.number | other.companions >> self.number) & 1


@dataclass(frozen=True)
class SourceLine:
    """The place in the front end's source that an instruction came from."""

    file: str
    line: int
    column: int
