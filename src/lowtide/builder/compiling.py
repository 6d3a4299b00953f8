"""`lowtide.compile`, and the kinds of source that it and `jit` take."""

import os
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Literal

from lowtide.builder.mistakes import Site, mistake, place_of
from lowtide.codegen.target import BASELINE
from lowtide.driver.compilation import THROUGH_CMM, Options, compile_inputs
from lowtide.driver.sources import InMemory, Source
from lowtide.support.errors import InputError, Place
from lowtide.support.files import check_output, producing, write_file
from lowtide.support.inputs import Input, read_file
from lowtide.targets import choose_target

if TYPE_CHECKING:
    from lowtide.builder.types import Signature, Type


class BuiltModule(ABC):
    """The base of every module that is built from Python. It is here so that other sources need not import them."""

    _suffix = ".ll"  # which says which language it is lowered to

    def __init__(self, name: str) -> None:
        self.name = name
        self._sites: dict[str, Site] = {}  # where the user declared each symbol

    def assembly(self, *, target: str | None = None, level: int = 2) -> "Listing":
        options = Options(check_level(level), choose_target(str(target)) if target else None, "asm")
        return Listing(compile_inputs([self._source()], options)[0].decode(errors="replace"))

    def _check_stands_alone(self) -> None:  # noqa: B027
        """Refuse whatever needs the JIT."""

    @abstractmethod
    def _source(self) -> InMemory:
        """Check that the module is finished, and give it to the driver as it now is."""

    def _file_name(self) -> str:
        needs_suffix = self._suffix in THROUGH_CMM or self.name.endswith(THROUGH_CMM)
        return self.name + self._suffix if needs_suffix else self.name

    def _locate(self, symbol: str) -> Place | None:
        return place_of(self._sites[symbol]) if symbol in self._sites else None

    @abstractmethod
    def _types(self) -> "tuple[dict[str, Signature], dict[str, Type]]":
        """The types of the functions, and of the variables, that are not private."""


class Listing(str):
    """Text that shows itself line by line at a prompt and in a notebook."""

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        from html import escape

        return f"<pre>{escape(self)}</pre>"


def check_level(level: int) -> int:
    if not isinstance(level, int) or level not in (0, 1, 2):
        raise InputError(f"the level must be 0, 1 or 2, not {level!r}")
    return level


def check_path(path: object, what: str) -> str:
    if not isinstance(path, (str, os.PathLike)):
        raise InputError(f"{what} must be a name or a path, not {type(path).__name__}")
    if "\0" in (name := os.fsdecode(path)):
        raise InputError(f"{what} cannot have a null byte in its name")
    return name


def read_sources(source: object) -> list[Source]:
    """Turn what the user gave, one source or a list of them, into the driver's sources."""
    sources = source if isinstance(source, (list, tuple)) and source else [source]
    if len(modules := [each for each in sources if isinstance(each, BuiltModule)]) > 1:
        _check_agreement(modules)
    return [_read_source(each) for each in sources]


def _check_agreement(modules: list[BuiltModule]) -> None:
    """Refuse modules that give one symbol two types, since the linker goes by name alone."""
    from lowtide.builder.types import machine_form

    seen: dict[str, tuple[Type, object]] = {}
    for module in modules:
        signatures, variables = module._types()
        for name, type_ in (*signatures.items(), *variables.items()):
            form = machine_form(signatures[name]) if name in signatures else str(type_._lowered)
            first, its_form = seen.setdefault(name, (type_, form))
            if form != its_form:
                raise mistake(f"'{name}' is {type_} here, but {first} in another module", module._sites.get(name))


def _read_source(source: object) -> Source:
    if isinstance(source, BuiltModule):
        return source._source()
    if isinstance(source, os.PathLike) or (isinstance(source, str) and _is_path(source)):
        return read_file(check_path(source, "a source"))
    if isinstance(source, str):
        return Input("<string>", source)
    if any("llvmlite" in base.__module__.split(".") and "Module" in base.__name__ for base in type(source).__mro__):
        return Input("<llvmlite>", str(source))
    raise InputError(f"a source is IR text, a path, a Module or an llvmlite module, not {type(source).__name__}")


def _is_path(text: str) -> bool:
    """Whether a str is a path rather than IR, which has an `@` and a space if it defines anything."""
    return (
        bool(text)
        and "\n" not in text
        and not ("@" in text and " " in text and not text.endswith((".ll", *THROUGH_CMM)))
    )


def compile(
    source: object,
    /,
    *,
    output: str | os.PathLike[str] | None = None,
    target: str | None = None,
    level: int = 2,
    emit: Literal["obj", "asm", "llvm"] = "obj",
    cpu: str = BASELINE,
) -> bytes:
    """Compile to an object file, to assembly or to optimised IR; and write that to `output`, if it is given.

    The target is by default the one that the IR names, or else this machine. `cpu` says which of its
    processors the code must run on: by default all, or with "native" just this one.
    """
    if emit not in ("obj", "asm", "llvm"):
        raise InputError(f"emit must be 'obj', 'asm' or 'llvm', not {emit!r}")
    chosen = choose_target(str(target)) if target else None
    path = None if output is None else check_path(output, "`output`")
    with producing(path):
        for each in source if isinstance(source, (list, tuple)) else [source]:
            if isinstance(each, BuiltModule):
                each._check_stands_alone()
        data, _ = compile_inputs(read_sources(source), Options(check_level(level), chosen, emit, cpu=cpu))
    if path is not None:
        check_output(path)
        write_file(path, data)
    return data
