"""Write a draft out as LLVM IR for one target, applying that target's C calling convention."""

from lowtide.builder.draft import Body, Call, Draft, Return, escape, global_name
from lowtide.builder.exceptions import PERSONALITY
from lowtide.builder.instructions import is_signed
from lowtide.builder.types import Integer, Signature, Type, boolean
from lowtide.codegen.c_abi import CAbi, Passing
from lowtide.codegen.target import Target
from lowtide.ir.attributes import SourceLine
from lowtide.ir.layout import DataLayout, align_up
from lowtide.support.version import PRODUCER


def render(draft: Draft, target: Target) -> str:
    layout = target.layout if "i128:" in target.layout else f"{target.layout}-i128:128"  # as C aligns it
    abi, positions = target.abi.c, _Positions()
    convention = _Convention(abi, DataLayout(layout))
    data = [
        f'{name} = private unnamed_addr constant [{len(text) + 1} x i8] c"{escape(text)}\\00"'
        for text, name in draft.strings.items()
    ]
    declarations = [
        f"declare {convention.prototype(signature, list(signature.parameters)).header(global_name(name))}"
        for name, signature in draft.signatures.items()
        if name not in draft.bodies
    ]
    declarations += [line for name, line in draft.support.items() if name not in draft.signatures]
    parts = [
        [f'target datalayout = "{layout}"', f'target triple = "{target.triple}"'],
        [*draft.variables.values(), *data],
        *(_FunctionWriter(body, convention, positions).lines() for body in draft.bodies.values()),
        declarations,
        positions.lines(),
    ]
    return "\n\n".join("\n".join(part) for part in parts if part) + "\n"


class _Prototype:
    """A signature as IR has it. Each of `parameters` is a type with its attributes."""

    def __init__(self, signature: Signature, result: Passing, passings: list[Passing]) -> None:
        self.signature = signature
        self.result = result
        self.passings = passings
        self.returned = "void"
        self.prefix = "tailcc " if signature.convention == "tail" else ""
        self.parameters: list[tuple[str, str]] = []
        self.named_count = 0

    def header(self, name: str, names: list[str] | None = None) -> str:
        listed = self.listed(names or [""] * len(self.parameters))
        return f"{self.prefix}{self.returned} {name}({', '.join(listed + ['...'] * self.signature.variadic)})"

    def call(self, callee: str, arguments: list[str]) -> str:
        named = [type_ for type_, _ in self.parameters[: self.named_count]]
        function_type = f" ({', '.join([*named, '...'])})" if self.signature.variadic else ""
        return f"{self.prefix}{self.returned}{function_type} {callee}({', '.join(self.listed(arguments))})"

    def listed(self, operands: list[str]) -> list[str]:
        return [" ".join(filter(None, [*p, x])) for p, x in zip(self.parameters, operands, strict=True)]


class _Convention:
    def __init__(self, abi: CAbi, layout: DataLayout) -> None:
        self._abi = abi
        self._layout = layout

    def prototype(self, signature: Signature, types: list[Type]) -> _Prototype:
        """`types` also has those of any variadic arguments."""
        result, passings, named = Passing(), [Passing()] * len(types), len(signature.parameters)
        if signature.convention == "c":
            if signature.result is not None:
                result = self._abi.result(signature.result._lowered, self._layout)
            passings = self._abi.arguments([type_._lowered for type_ in types], named, result.in_memory, self._layout)
        prototype = _Prototype(signature, result, passings)
        if signature.result is not None:
            returned, attribute = self._form(signature, signature.result, result, "sret")
            if result.in_memory:
                prototype.parameters.append((returned, attribute))
            else:
                prototype.returned = returned
                prototype.prefix += f"{attribute} " if attribute else ""
        prototype.named_count = len(prototype.parameters)
        for index, (type_, passing) in enumerate(zip(types, passings, strict=True)):
            prototype.parameters += [("i64", "")] * passing.padded
            prototype.parameters.append(self._form(signature, type_, passing, passing.attribute))
            if index < named:
                prototype.named_count = len(prototype.parameters)
        return prototype

    def _form(self, signature: Signature, type_: Type, passing: Passing, in_memory: str) -> tuple[str, str]:
        lowered = type_._lowered
        if passing.in_memory:
            alignment = max(type_.alignment, 8) if in_memory == "byval" else type_.alignment
            return "ptr", f"{in_memory}({lowered}) align {alignment}" if in_memory else ""
        if passing.recast is not None:
            return str(passing.recast), passing.attribute
        has_sign = type_ is boolean or (isinstance(type_, Integer) and type_.signed is not None)
        extended = has_sign and lowered.bits < (self._abi.extended_to if signature.convention == "c" else 64)
        return str(lowered), ("signext" if is_signed(type_) else "zeroext") if extended else ""


class _Positions:
    """Just enough debugging metadata for a line table."""

    def __init__(self) -> None:
        self._nodes: dict[str, str] = {}
        self._unit = ""

    def _node(self, text: str) -> str:
        return self._nodes.setdefault(text, f"!{len(self._nodes)}")

    def _file(self, position: SourceLine) -> str:
        return self._node(
            f'!DIFile(filename: "{escape(position.file.encode(errors="surrogateescape"))}", directory: "")'
        )

    def function(self, name: str, position: SourceLine) -> str:
        file, type_ = self._file(position), self._node("!DISubroutineType(types: !{})")
        self._unit = self._unit or self._node(
            f'distinct !DICompileUnit(language: DW_LANG_C, file: {file}, producer: "{PRODUCER}", '
            "emissionKind: LineTablesOnly)"
        )
        return self._node(
            f'distinct !DISubprogram(name: "{escape(name.encode(errors="surrogateescape"))}", file: {file}, '
            f"line: {position.line}, type: {type_}, spFlags: DISPFlagDefinition, unit: {self._unit})"
        )

    def location(self, function: str, position: SourceLine) -> str:
        scope = self._node(f"!DILexicalBlockFile(scope: {function}, file: {self._file(position)}, discriminator: 0)")
        return self._node(f"!DILocation(line: {position.line}, column: {min(position.column, 65535)}, scope: {scope})")

    def lines(self) -> list[str]:
        if not self._unit:
            return []
        version = self._node('!{i32 2, !"Debug Info Version", i32 3}')
        named = [f"!llvm.dbg.cu = !{{{self._unit}}}", f"!llvm.module.flags = !{{{version}}}"]
        return named + [f"{name} = {text}" for text, name in self._nodes.items()]


class _FunctionWriter:
    def __init__(self, body: Body, convention: _Convention, positions: _Positions) -> None:
        self._body = body
        self._convention = convention
        self._positions = positions
        self._own = convention.prototype(body.signature, list(body.signature.parameters))
        self._slots = list(body.slots)
        self._lines: list[str] = []
        self._suffix = ""

    def lines(self) -> list[str]:
        body, first = self._body, self._body.first_position
        scope = self._positions.function(body.name, first) if first else ""
        header = self._own.header(global_name(body.name), self._receive_parameters())
        header += f" personality ptr @{PERSONALITY}" * body.catches + f" !dbg {scope}" * bool(scope)
        openings: dict[str, list[str]] = {}
        for block in body.blocks:
            if block is not body.entry:
                self._lines += [f"{block.label}:", *openings.pop(block.label, [])]
            for line, position in block.lines:
                if first:
                    self._suffix = f", !dbg {self._positions.location(scope, position or first)}"
                if isinstance(line, str):
                    self._add(line)
                elif isinstance(line, Return):
                    self._return(line.value)
                else:
                    end = self._call(line)
                    if line.edges is not None:  # its result is taken up where it returns to
                        openings[line.edges[0].label], self._lines[end:] = self._lines[end:], []
        slots = [f"  {slot}" for slot in self._slots]
        return [f"define {'' if body.exported else 'internal '}{header} {{", "b0:", *slots, *self._lines, "}"]

    def _add(self, line: str) -> None:
        self._lines.append(f"  {line}{self._suffix}")

    def _slot(self, type_: Type) -> str:
        """With room for whatever it is recast as."""
        name = f"%t{len(self._slots)}"
        self._slots.append(f"{name} = alloca [{align_up(type_.size, 8)} x i8], align {max(type_.alignment, 8)}")
        return name

    def _recast(self, type_: Type, recast: object, value: str) -> str:
        slot = self._slot(type_)
        self._add(f"store {recast} zeroinitializer, ptr {slot}, align 8")
        self._add(f"store {type_._lowered} {value}, ptr {slot}")
        self._add(f"{slot}.recast = load {recast}, ptr {slot}, align 8")
        return f"{slot}.recast"

    def _take(self, name: str, type_: Type, passing: Passing, source: str) -> None:
        """Define `name` from the form that it travelled in."""
        if passing.recast is not None:
            slot = self._slot(type_)
            self._add(f"store {passing.recast} {source}, ptr {slot}, align 8")
            source = slot
        self._add(f"{name} = load {type_._lowered}, ptr {source}")

    def _receive_parameters(self) -> list[str]:
        names = ["%result"] * self._own.result.in_memory
        for index, (type_, passing) in enumerate(zip(self._body.signature.parameters, self._own.passings, strict=True)):
            name = f"%p{index}"
            names += [f"{name}.padding"] * passing.padded
            if passing.in_memory or passing.recast is not None:
                self._take(name, type_, passing, f"{name}.passed")
                name += ".passed"
            names.append(name)
        return names

    def _return(self, value: str) -> None:
        type_, passing = self._body.signature.result, self._own.result
        if type_ is not None and passing.in_memory:
            self._add(f"store {type_._lowered} {value}, ptr %result")
        elif type_ is not None and passing.recast is not None:
            value = self._recast(type_, passing.recast, value)
        self._add("ret void" if self._own.returned == "void" else f"ret {self._own.returned} {value}")

    def _call(self, call: Call) -> int:
        """Gives the number of lines up to and including the call itself."""
        prototype = self._convention.prototype(call.signature, [type_ for type_, _ in call.arguments])
        type_, result = call.signature.result, prototype.result
        arguments = [self._slot(type_)] if type_ is not None and result.in_memory else []
        for (argument_type, value), passing in zip(call.arguments, prototype.passings, strict=True):
            if passing.in_memory:
                slot = self._slot(argument_type)
                self._add(f"store {argument_type._lowered} {value}, ptr {slot}")
                value = slot
            elif passing.recast is not None:
                value = self._recast(argument_type, passing.recast, value)
            arguments += ["0"] * passing.padded + [value]
        name = call.result if result.recast is None else f"{call.result}.passed"
        start, text = "" if prototype.returned == "void" else f"{name} = ", prototype.call(call.callee, arguments)
        if call.edges is not None:
            self._add(f"{start}invoke {text} to label %{call.edges[0].label} unwind label %{call.edges[1].label}")
        else:
            self._add(f"{start}{'musttail ' * call.is_tail}call {text}")
        end = len(self._lines)
        if type_ is not None and (result.in_memory or result.recast is not None):
            self._take(call.result, type_, result, arguments[0] if result.in_memory else name)
        if call.is_tail:
            self._return(call.result)
        return end
