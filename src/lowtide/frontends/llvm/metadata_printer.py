"""Write the metadata that the graph keeps: alias tags, branch weights and source lines."""

from typing import Final

from lowtide.frontends.llvm.spelling import quoted
from lowtide.ir import ops
from lowtide.ir.attributes import AccessTag, AccessType, Cases, SourceLine
from lowtide.ir.graph import Node
from lowtide.ir.module import Function, Module
from lowtide.ir.requests import GLOBAL_GUARD

_TOTAL_WEIGHT: Final = 1 << 20


class MetadataPrinter:
    """Gives the attachments of functions and instructions, and collects the nodes that they name."""

    def __init__(self) -> None:
        self._names: dict[str, str] = {}  # by the node's text
        self._access_types: dict[AccessType, str] = {}
        self._subprograms: dict[Function, str] = {}
        self._unit = ""

    def of_function(self, function: Function) -> str:
        return "" if function.source_line is None else f"!dbg {self._subprogram(function, function.source_line)}"

    def of_access(self, node: Node) -> str:
        """The `!tbaa` or `!prof` attachment of the instruction that does a node's work, or an empty string."""
        if node.op in (ops.LOAD, ops.STORE) and isinstance(node.aux, AccessTag):
            base, scalar = self._access_type(node.aux.base), self._access_type(node.aux.scalar)
            return f", !tbaa {self._tuple(base, scalar, f'i64 {node.aux.offset}')}"
        if node.op == ops.BRANCH and node.probability is not None:
            taken = round(node.probability * _TOTAL_WEIGHT)
            weights = self._tuple('!"branch_weights"', f"i32 {taken}", f"i32 {_TOTAL_WEIGHT - taken}")
            return f", !prof {weights}"
        if node.op == ops.SWITCH and isinstance(node.aux, Cases):
            counts = [f"i32 {int(node.aux.weights.get(value, 0))}" for value in (None, *node.aux)]
            return ", !prof " + self._tuple('!"branch_weights"', *counts)
        return ""

    def of_line(self, function: Function, node: Node) -> str:
        """The `!dbg` attachment of a node, or an empty string.

        In a function with source lines, LLVM demands one of every call. Line 0 stands for none.
        """
        start = function.source_line
        if start is None or (node.line is None and node.op not in (ops.CALL, ops.INVOKE)):
            return ""
        line, scope = node.line or SourceLine(start.file, 0, 0), self._subprogram(function, start)
        if line.file != start.file:
            scope = self._node(f"!DILexicalBlockFile(scope: {scope}, file: {self._file(line)}, discriminator: 0)")
        column = min(line.column, 0xFFFF)
        return f", !dbg {self._node(f'!DILocation(line: {line.line}, column: {column}, scope: {scope})')}"

    def definitions(self, module: Module) -> list[str]:
        flags = [self._tuple("i32 8", '!"PIC Level"', "i32 2")]
        if module.for_executable:
            flags.append(self._tuple("i32 7", '!"PIE Level"', "i32 2"))
        if any(symbol.may_be_replaced for symbol in module.symbols.values()):
            flags.append(self._tuple("i32 1", '!"SemanticInterposition"', "i32 1"))
        asked = [flag for flag, word in module.processor.protections.items() if word in module.protections]
        flags += [self._tuple("i32 8", f"!{quoted(flag)}", "i32 1") for flag in asked]
        if any(GLOBAL_GUARD in function.attributes for function in module.functions()):
            flags.append(self._tuple("i32 1", '!"stack-protector-guard"', '!"global"'))
        if self._unit:
            flags.append(self._tuple("i32 2", '!"Debug Info Version"', "i32 3"))
        lists = [f"!llvm.module.flags = !{{{', '.join(flags)}}}"]
        lists += [f"!llvm.dbg.cu = !{{{self._unit}}}"] if self._unit else []
        return lists + [f"{name} = {text}" for text, name in self._names.items()]

    def _node(self, text: str) -> str:
        return self._names.setdefault(text, f"!{len(self._names)}")

    def _tuple(self, *items: str) -> str:
        return self._node("!{" + ", ".join(items) + "}")

    def _access_type(self, type_: AccessType) -> str:
        if type_ not in self._access_types:
            members = [f"{self._access_type(member)}, i64 {offset}" for offset, member in type_.members]
            self._access_types[type_] = self._tuple(f'!"type {len(self._access_types)}"', *members)
        return self._access_types[type_]

    def _file(self, line: SourceLine) -> str:
        return self._node(f'!DIFile(filename: {quoted(line.file)}, directory: "")')

    def _subprogram(self, function: Function, start: SourceLine) -> str:
        if function not in self._subprograms:
            file, type_ = self._file(start), self._node(f"!DISubroutineType(types: {self._tuple()})")
            self._unit = self._unit or self._node(
                f"distinct !DICompileUnit(language: DW_LANG_C, file: {file}, emissionKind: LineTablesOnly)"
            )
            self._subprograms[function] = self._node(
                f"distinct !DISubprogram(name: {quoted(function.name)}, file: {file}, line: {start.line}, "
                f"type: {type_}, spFlags: DISPFlagDefinition, unit: {self._unit})"
            )
        return self._subprograms[function]
