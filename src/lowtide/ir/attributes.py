"""What nodes and functions say about themselves besides their inputs."""

from collections.abc import Hashable
from typing import Final, NamedTuple

from lowtide.ir.symbols import Symbol
from lowtide.ir.types import VOID, Type

NON_NEGATIVE: Final = "non-negative"  # an attribute of integer parameters, for a `range` that says so
STG: Final = "stgcc"  # the convention of Cmm's procedures; see Note [Return points]
WIN64: Final = "win64cc"
PRESERVE_MOST: Final = "preserve_mostcc"
PRESERVE_NONE: Final = "preserve_nonecc"
CXX_FAST_TLS: Final = "cxx_fast_tlscc"
FORWARDS: Final = "forwards"  # on a `musttail` call that passes on its caller's variadic arguments
ONLY_WRITES_ARGUMENTS: Final = "writes-arguments"  # an attribute of functions, as LLVM's `memory(argmem: ...)`


class Parameter:
    """A parameter or a result, with its original type and the attributes that matter."""

    def __init__(
        self,
        type_: Type,
        attributes: frozenset[str] = frozenset(),
        pointee: Type = VOID,
        alignment: int = 0,
        dereferenceable: int = 0,
    ) -> None:
        self.type: Final = type_
        self.attributes: Final = attributes
        self.pointee: Final = pointee  # of `byval` and `sret`
        self.alignment: Final = alignment
        self.dereferenceable: Final = dereferenceable  # how many bytes may be read through it
        self._fields: Final[tuple[object, ...]] = type_, attributes, pointee, alignment, dereferenceable

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Parameter) and self._fields == other._fields

    def __hash__(self) -> int:
        return hash(self._fields)

    def with_type(self, type_: Type) -> "Parameter":
        return Parameter(type_, self.attributes, self.pointee, self.alignment, self.dereferenceable)

    def with_attributes(self, more: frozenset[str]) -> "Parameter":
        return Parameter(self.type, self.attributes | more, self.pointee, self.alignment, self.dereferenceable)

    @property
    def by_value(self) -> bool:
        """Whether this points at a copy that the call itself makes."""
        return "byval" in self.attributes


class Signature:
    """A function's type. At a variadic call, `parameters` lists the extra arguments too."""

    def __init__(
        self,
        result: Parameter,
        parameters: tuple[Parameter, ...],
        fixed_count: int | None = None,
        convention: str = "ccc",
    ) -> None:
        self.result: Final = result
        self.parameters: Final = parameters
        self.fixed_count: Final = fixed_count  # None unless variadic
        self.convention: Final = convention
        self._leaf_parameters: list[Parameter] | None = None
        self._known_shape: tuple[object, ...] = ()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Signature) and self._fields() == other._fields()

    def __hash__(self) -> int:
        return hash(self._fields())

    def _fields(self) -> tuple[object, ...]:
        return self.result, self.parameters, self.fixed_count, self.convention

    @staticmethod
    def of(result: Type, *parameters: Type) -> "Signature":
        return Signature(Parameter(result), tuple(map(Parameter, parameters)))

    @property
    def variadic(self) -> bool:
        return self.fixed_count is not None

    def passes_by_value(self) -> bool:
        for parameter in self.parameters:
            if "byval" in parameter.attributes:
                return True
        return False

    def leaf_parameters(self) -> list[Parameter]:
        """For each leaf of the arguments, the parameter that it is part of."""
        if self._leaf_parameters is None:
            self._leaf_parameters = [x for x in self.parameters for _ in range(x.type.leaf_count)]
        return self._leaf_parameters

    def agrees_with(self, other: "Signature") -> bool:
        """Whether a call with one signature may take the body of a function with the other."""
        return self is other or self._shape() == other._shape()

    def _shape(self) -> tuple[object, ...]:
        if not self._known_shape:
            parameters = [(p.type.leaves(), p.by_value, "nest" in p.attributes) for p in self.parameters]
            self._known_shape = self.result.type.leaves(), parameters, self.fixed_count, self.convention
        return self._known_shape


class CallSite:
    def __init__(
        self, signature: Signature, attributes: frozenset[str] = frozenset(), inlined_by: tuple[int, ...] = ()
    ) -> None:
        self.signature: Final = signature
        self.attributes: Final = attributes  # function attributes, and "tail", "musttail" or "notail"
        self.inlined_by: Final = inlined_by  # like `Scope.calls`

    def argument_types(self) -> list[Type]:
        """The types of the call's inputs after the callee."""
        return [leaf for parameter in self.signature.parameters for leaf in parameter.type.leaves()]


class TargetOperation:
    """One of a target's intrinsics, as a node carries it. The node's inputs are the arguments of LLVM's call."""

    def __init__(self, name: str, parameters: tuple[Type, ...], result: Type, writes_memory: bool) -> None:
        self.name = name  # LLVM's, less "llvm."
        self.parameters = parameters
        self.result = result
        self.writes_memory = writes_memory


class Clauses:
    """What a landing pad stops for, in order: a type to catch (None for all), or a tuple of permitted types."""

    def __init__(self, handlers: tuple[Symbol | tuple[Symbol | None, ...] | None, ...], cleanup: bool) -> None:
        self.handlers: Final = handlers
        self.cleanup: Final = cleanup

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Clauses) and (self.handlers, self.cleanup) == (other.handlers, other.cleanup)

    def __hash__(self) -> int:
        return hash((self.handlers, self.cleanup))


class AccessType:
    """A type for alias analysis: a scalar has its parent as its one member."""

    def __init__(self, members: list[tuple[int, "AccessType"]]) -> None:
        self.members = members


class AccessTag:
    """An access to a scalar of type `scalar`, at `offset` within an object of type `base`."""

    def __init__(self, base: AccessType, scalar: AccessType, offset: int) -> None:
        self.base = base
        self.scalar = scalar
        self.offset = offset
        self.verdicts: dict[AccessTag, bool] = {}  # a memo for alias queries


class Scope:
    """When a slot is alive. See Note [Scopes]."""

    def __init__(self, calls: tuple[int, ...] = (), number: int = 0, companions: int = -1) -> None:
        self.calls: Final = calls  # the inlined calls that it came in by, outermost first
        self.number: Final = number  # among the slots of the function that it was written in
        self.companions: Final = companions  # the set of those that may be alive when it starts

    def is_apart_from(self, other: "Scope") -> bool:
        return not (self.companions >> other.number | other.companions >> self.number) & 1


class SourceLine(NamedTuple):
    """The place in the front end's source that an instruction came from."""

    file: str
    line: int
    column: int
    context: Hashable = None  # its scope, if that is known: see Note [Variables beside the graph]


class Cases(dict[int, int]):
    """A switch's successor for each value, where it is known how often each comes. None stands for the default."""

    def __init__(self, successors: dict[int, int], weights: dict[int | None, float]) -> None:
        super().__init__(successors)
        self.weights = weights
