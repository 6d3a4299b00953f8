"""A module whose functions may use the collector, and the Cmm that it is written out as."""

import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import Final, overload

from lowtide.builder import values
from lowtide.builder.base_module import BaseModule
from lowtide.builder.compiling import Listing
from lowtide.builder.draft import Body, Call, Return, global_name
from lowtide.builder.instructions import is_signed
from lowtide.builder.mistakes import mistake
from lowtide.builder.recipes import Recipe
from lowtide.builder.records import support
from lowtide.builder.records.builder import Builder
from lowtide.builder.records.draft import CmmBody, CmmDraft, own
from lowtide.builder.records.text import block_name, label, operand, quoted, translate, type_name
from lowtide.builder.records.types import ELEMENTS_START, Array, Collected, Unaddressed, check_member, read
from lowtide.builder.types import Pointer, Signature, Type, ptr
from lowtide.builder.values import Reference, Routine, Value, Variable
from lowtide.codegen.target import Target
from lowtide.frontends.cmm.registers import INTERRUPTION_OFFSET

_STOP_IF_INTERRUPTED: Final = (
    f"if (bits64[BaseReg + {INTERRUPTION_OFFSET}] != 0) (likely: False) {{ jump lowtide_interrupted(); }}"
)


class _Root(Unaddressed):
    """A global variable that holds a record or an array."""

    __slots__ = ()

    def _read(self) -> str:
        return own(self._draft).call(self.type, f'foreign "C" lowtide_held(BaseReg, bits64[{self._place}])')._text

    def set(self, value: object, /) -> None:
        own(self._draft).emit(
            f"call $set_global({self._place}, {read(self._draft, value, self.type, 'what is assigned')});"
        )


class Module(BaseModule[Builder, CmmDraft]):
    """As `lowtide.Module`, but its functions run on the runtime's stack, where the collector finds their roots."""

    _suffix = ".cmm"
    _body_class, _builder_class = CmmBody, Builder

    def __init__(self, name: str = "module", /) -> None:
        super().__init__(name, CmmDraft())

    def __repr__(self) -> str:
        return f"<lowtide.cmm.Module {self.name}: {', '.join(self._draft.bodies) or 'empty'}>"

    def _check_name(self, name: str) -> None:
        super()._check_name(name)
        if name.startswith(("$", "stg_", "lowtide_")):
            raise mistake(f"{name!r} cannot be a symbol's name here, since such names are the runtime's")

    def _check_types(self, *used: Type | None) -> None:
        for type_ in filter(None, used):
            check_member(type_, "a parameter or a result")

    def _declare(self, name: str, signature: Signature, export: bool = True) -> Routine:
        if name == "main" and signature.parameters:
            raise mistake("'main' is where a program starts, so it takes no parameters")
        return super()._declare(name, signature, export)

    def declare(
        self, name: str, result: Type | None, parameters: Sequence[Type] = (), /, *, export: bool = True
    ) -> Value:
        """A function that may be called at once, and is defined later. Every one has the convention "tail"."""
        return self._declare(name, Signature(result, parameters, convention="tail"), export)

    @overload
    def function(self, recipe: Recipe, /) -> Value: ...

    @overload
    def function(self, /, *, name: str = "", export: bool = True) -> Callable[[Recipe], Value]: ...

    def function(
        self, recipe: Recipe | None = None, /, *, name: str = "", export: bool = True
    ) -> Value | Callable[[Recipe], Value]:
        """A decorator. The Python function is run once, with a Builder and a Value for each annotated parameter."""
        local_names = sys._getframe(1).f_locals
        follow = partial(self._follow, local_names=local_names, name=name, convention="tail", export=export)
        return follow if recipe is None else follow(recipe)

    def foreign(self, name: str, result: Type | None, parameters: Sequence[Type] = (), /) -> Value:
        """A C function. For an array of scalars it is given the address of the elements, which it must not keep."""
        signature = Signature(result, parameters)
        if signature.variadic:
            raise mistake("a module with a collector cannot have a variadic function")
        for type_ in [*(x.element if isinstance(x, Array) else x for x in signature.parameters), result]:
            if isinstance(type_, Collected):
                raise mistake(f"C cannot take or give {type_}, which the collector may move")
        return self._declare(name, signature)

    def variable(self, name: str, type_: Type, /, *, initial: object = None, export: bool = True) -> Variable:
        """A global variable, which starts as zero by default. One that is collected starts as None, and is private."""
        self._check_name(name)
        is_root = isinstance(check_member(type_, "a variable's type"), Collected)
        if is_root and initial is not None:
            raise mistake("a global record or array starts as None: set it in a function")
        start = "0" if initial is None else values.text_of(self._draft, initial, type_, f"the start of '{name}'", True)
        datum = f"{type_name(type_._lowered).replace('gcptr', 'bits64')} {operand(type_._lowered, start)}"
        if "%cast" in datum:
            datum = f"bits{8 * type_.size} {datum.partition('(')[2].partition(':')[0]}"
        privacy = "private " * (is_root or not export)
        self._draft.variables[name] = f'section "data" {{ {privacy}{label(name)}: {datum}; }}'
        if is_root:
            return _Root(self._draft, type_, label(name))
        self._variables[name], self._is_exported[name] = type_, export
        return Reference(Value(self._draft, Pointer(type_), global_name(name)))

    def text(self) -> Listing:
        """As Cmm's text, which `lowtide run` and `lowtide build` take."""
        return Listing(self._write())

    def _repr_html_(self) -> str:
        return self.text()._repr_html_()

    def _text(self, target: Target) -> str:
        return self._write()

    def _types(self) -> tuple[dict[str, Signature], dict[str, Type]]:
        """Python may stand in for a foreign function, and then sees each array as an address."""
        foreign = {
            name: Signature(each.result, [ptr if isinstance(x, Array) else x for x in each.parameters])
            for name, each in self._draft.signatures.items()
            if each.convention == "c"
        }
        return foreign, self._exported(self._variables)

    def _write(self, privacy: str = "private ") -> str:
        """`privacy` is that of the records' info tables."""
        draft, guards = self._draft, dict[tuple[str, ...], str]()
        self._check_finished()
        for name, signature in draft.signatures.items():
            if signature.convention == "tail" and name not in draft.bodies:
                raise mistake(f"'{name}' is declared, but never defined: for C, use `foreign`", self._sites[name])
        pieces = [*draft.variables.values(), *(_procedure(body, guards) for body in draft.bodies.values())]
        pieces += [_guard(name, *types) for types, name in guards.items()]
        for record, stem in draft.records.items():
            pieces.append(
                privacy + support.constructor(stem, str(record), record._layout.pointers, record._layout.others)
            )
        pieces += support.needed_by("\n".join(pieces))
        for content, name in draft.strings.items():
            pieces.append(f'section "rodata" align 1 {{ private {operand("ptr", name)}: bits8[] {quoted(content)}; }}')
        return "\n\n".join(pieces) + "\n"


def _procedure(body: Body, guards: dict[tuple[str, ...], str]) -> str:
    parameters = ", ".join(f"{type_name(x._lowered)} p{index}" for index, x in enumerate(body.signature.parameters))
    lines = [f"{'private ' * (not body.exported)}{label(body.name)}({parameters})", "{"]
    lines += [f"    {line}" for line in ["bits64 thrown;", *body.slots, "STK_CHK_GEN();"]]
    for block in body.blocks:
        lines += [f"{block_name(block.label)}:"] * (block is not body.entry)
        for line, _ in block.lines:
            if isinstance(line, Return):
                result = body.signature.result
                lines.append(f"    return ({'' if result is None else operand(result._lowered, line.value)});")
            else:
                lines.append(f"    {_call(line, guards) if isinstance(line, Call) else translate(line)}")
    return "\n".join([*lines, "}"])


def _call(call: Call, guards: dict[tuple[str, ...], str]) -> str:
    result, callee = call.signature.result, operand("ptr", call.callee)
    results = [] if result is None else [f"{type_name(result._lowered)} {call.result[1:]}"]
    arguments = [operand(type_._lowered, text) for type_, text in call.arguments]
    onwards = "" if call.edges is None else f" goto {block_name(call.edges[0].label)};"
    if call.signature.convention == "c":
        for position, (type_, _) in enumerate(call.arguments):
            if isinstance(type_, Array):  # None stays null
                arguments[position] += f" + {ELEMENTS_START} * ({arguments[position]} != 0)"
            elif is_signed(type_):
                arguments[position] += ' "signed"'
        statement = f'foreign "C" ({callee})({", ".join(arguments)}); {_STOP_IF_INTERRUPTED}'
    elif call.is_tail:
        return f"jump {callee}({', '.join(arguments)});"
    elif call.edges is None:
        statement = f"call {callee}({', '.join(arguments)});"
    else:
        types = (
            "" if result is None else type_name(result._lowered),
            *(type_name(x._lowered) for x, _ in call.arguments),
        )
        guard, flag = guards.setdefault(types, f"$guard{len(guards)}"), f"{call.result[1:]}_threw"
        results = [f"bits64 {flag}", "thrown", *results]
        statement = f"call {guard}({', '.join([callee, *arguments])});"
        onwards = f" if ({flag} != 0) goto {block_name(call.edges[1].label)};{onwards}"
    return f"({', '.join(results)}) = " * bool(results) + statement + onwards


def _guard(name: str, result: str, *parameters: str) -> str:
    """It calls some code under a handler. Its first two results are whether that threw, and what."""
    passed = ", ".join(f"p{index}" for index in range(len(parameters)))
    formals = ", ".join(["bits64 code", *(f"{type_} p{index}" for index, type_ in enumerate(parameters))])
    return f"""private {name}({formals}) {{
    STK_CHK_GEN();
    jump {name}_inside(stg_catch_frame_info, $handler_closure + 2)(code{", " * bool(passed)}{passed});
}}
private {name}_inside({formals}) {{
    STK_CHK_GEN();
    {f"({result} result) = " * bool(result)}call code({passed});
    return (0, 0{", result" * bool(result)});
}}"""
