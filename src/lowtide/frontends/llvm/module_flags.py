"""Apply a module's flags to its symbols. A flag that is neither met nor listed in `without_effect` is refused."""

from typing import Final

from lowtide.frontends.llvm import without_effect
from lowtide.frontends.llvm.scope import Scope
from lowtide.frontends.llvm.tokens import is_integer, name_of
from lowtide.ir import requests
from lowtide.ir.module import Function, Module
from lowtide.ir.symbols import Variable
from lowtide.support.errors import InputError

_SMALL, _MEDIUM, _LARGE = "1", "3", "4"  # code models, as LLVM numbers them
_USUAL_THRESHOLD: Final = 65536  # in the medium model, larger variables are far
_OFF: Final = ("0", "")

# The flags that are met, with the values that they may have, or None for any.
_MET: Final[dict[str, tuple[str, ...] | None]] = {
    "PIE Level": None,
    "SemanticInterposition": None,
    "Code Model": (_SMALL, _MEDIUM, _LARGE),
    "Large Data Threshold": None,
    "sign-return-address-all": None,
    "stack-protector-guard": ("global", "tls"),
    "override-stack-alignment": ("16",),
}


class ModuleFlags:
    def __init__(self, scope: Scope) -> None:
        """Read the flags, each of which is a rule for merging it, a name and a value."""
        self._flags: dict[str, str] = {}  # each value is a number, or the contents of a string
        metadata, protections = scope.metadata, scope.module.processor.protections
        options = [item for node in metadata.items("!llvm.linker.options") for item in metadata.items(node)]
        self._linker_options = [name_of(option) for option in options if option.startswith('!"')]
        for node in metadata.items("!llvm.module.flags"):
            items = metadata.items(node)
            if len(items) < 3 or not items[1].startswith('!"'):
                continue
            name, value = name_of(items[1]), name_of(items[-1]) if items[-1].startswith('!"') else items[-1]
            self._flags[name], place = value, scope.source.place(metadata.statements[node].start)
            if value in _OFF or name in protections or name.replace(" ", "_") in without_effect.MODULE_FLAGS:
                continue
            if name not in _MET:
                raise InputError(f"the module flag '{name}' is not supported", place)
            if value not in (_MET[name] or [value]):
                raise InputError(f"the module flag '{name}' is not supported with the value '{value}'", place)

    def apply(self, module: Module) -> None:
        """Give the symbols what the flags ask. The globals must have been read, and no function's body yet."""
        module.for_executable = self._is_on("PIE Level")
        module.protections = frozenset(
            [word for flag, word in module.processor.protections.items() if self._is_on(flag)]
        )
        module.linker_options = self._linker_options
        threshold = self._far_threshold()
        for symbol in module.symbols.values():
            if isinstance(symbol, Function):
                symbol.attributes |= self._defaults(symbol.attributes, module.protections)
            elif isinstance(symbol, Variable) and threshold is not None and not symbol.thread_local:
                is_of_unknown_size = not symbol.size and not symbol.has_body
                symbol.is_far |= symbol.size > threshold or is_of_unknown_size

    def allow_interposition(self, module: Module) -> None:
        """Mark the definitions that the dynamic linker may replace. The bodies must have been read."""
        if self._is_on("SemanticInterposition"):
            for symbol in module.symbols.values():
                symbol.may_be_replaced = symbol.has_body and not symbol.binds_locally

    def _value(self, name: str) -> str:
        return self._flags.get(name, "")

    def _is_on(self, name: str) -> bool:
        return self._value(name) not in _OFF

    def _far_threshold(self) -> int | None:
        """The size above which a variable is far, if the code model has one."""
        model, stated = self._value("Code Model"), self._value("Large Data Threshold")
        if model == _MEDIUM:
            return int(stated) if is_integer(stated) else _USUAL_THRESHOLD
        return -1 if model == _LARGE else None

    def _defaults(self, attributes: frozenset[str], protections: frozenset[str]) -> set[str]:
        """The attributes that the flags give to a function, where it does not say otherwise."""
        words = {word for word in protections if requests.value_of(attributes, word) is None}
        if requests.SIGNED_RETURNS in words:
            words.remove(requests.SIGNED_RETURNS)
            words.add(f"{requests.SIGNED_RETURNS}={'all' if self._is_on('sign-return-address-all') else 'non-leaf'}")
        if self._value("stack-protector-guard") == "global":
            words.add(requests.GLOBAL_GUARD)
        return words
