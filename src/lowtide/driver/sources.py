"""What the driver compiles: text, or a module that is already in memory."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from lowtide.codegen.target import Target
from lowtide.ir.fuel import Fuel
from lowtide.ir.module import Deferred, Module
from lowtide.support.errors import Place
from lowtide.support.inputs import Input

if TYPE_CHECKING:
    from lowtide.frontends.cmm import program as cmm


class Optimising(NamedTuple):
    """What a source needs to know in order to be optimised before it is lowered."""

    target: Target
    level: int
    fuel: Fuel
    disabled: frozenset[str]  # the names of passes


class InMemory(NamedTuple):
    """A source that needs no reading. It never changes, and may be compiled any number of times."""

    name: str  # as an input's, its suffix says which language it stands for
    lower: "Callable[[Target], Module | cmm.Module]"  # makes a new graph, or a new tree of Cmm, to be used up
    fingerprint: Callable[[], str]  # two with the same one are lowered alike
    locate: Callable[[str], Place | None]  # where the user declared a symbol
    lower_lazily: Callable[[Target, Deferred], Module] | None = None  # as `lower`, but leaves the bodies for later
    optimise: "Callable[[Optimising], InMemory] | None" = None  # gives a source to lower in its place


Source = Input | InMemory
