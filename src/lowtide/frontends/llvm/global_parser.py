"""Read what stands outside function bodies: variables and their initialisers, aliases and function headers."""

from collections import Counter
from typing import Final

from lowtide.frontends.llvm.tokens import name_of
from lowtide.frontends.llvm.type_parser import OPAQUE, FunctionType
from lowtide.frontends.llvm.value_parser import ValueParser
from lowtide.ir import ops
from lowtide.ir.arithmetic import signed
from lowtide.ir.attributes import Parameter, Signature
from lowtide.ir.graph import Node
from lowtide.ir.layout import store_size
from lowtide.ir.module import Function
from lowtide.ir.symbols import Alias, Data, Label, Reference, Symbol, Variable
from lowtide.ir.types import PTR, VOID, ArrayType, StructType, Type, VectorType, integer

_LINKAGES: Final = frozenset(
    """private internal available_externally linkonce weak common appending extern_weak linkonce_odr weak_odr
    external""".split()
)
LARGEST_PREFIX: Final = 1 << 20
_BEYOND_THE_LINKER: Final = "the linker cannot compute this constant"
_STATIC_TLS_MODELS: Final = frozenset(["initialexec", "localexec"])
# LangRef's metadata that asks for bytes or sections in the object. The other kinds are only facts and advice.
_METADATA_REQUESTS: Final = frozenset("!associated !exclude !func_sanitize !kcfi_type !pcsections".split())
_IGNORED: Final = frozenset("dso_preemptable local_unnamed_addr".split())


class GlobalParser(ValueParser):
    _holder: Symbol | None = None  # of the data that is being read

    def variable(self, variable: Variable) -> None:
        self.at = 2
        declared = self._prefix(variable)
        if self.peek() not in ("global", "constant"):
            self.expected("'global' or 'constant'")
        variable.constant = self.next() == "constant"
        layout = self.scope.module.layout
        type_ = self.type() if declared else self.object_type()
        if type_.bits or type_.depth:
            variable.size, variable.alignment = layout.size(type_), layout.alignment(type_)
            variable.declared_type = type_
        if not declared:
            self._holder, variable.data = variable, Data()
            self._initializer(variable.data, 0, type_)
        while self.accept(","):
            if not self._placement(variable):
                self.expected("'section', 'comdat', 'align' or metadata")
        self.function_attributes()
        self.expect_end()
        data = variable.data
        if variable.linkage == "common" and data is not None and (data.content or data.references):
            self.fail("a common variable must be zero", 0)

    def alias(self, alias: Alias) -> None:
        self.at = 2
        self._prefix(alias)
        if self.peek() not in ("alias", "ifunc"):
            self.expected("'alias' or 'ifunc'")
        alias.indirect = self.next() == "ifunc"
        self.type()
        self.expect(",")
        start = self.at
        [address] = self.value(PTR) if self.peek() in ("getelementptr", "bitcast") else self.value_of_type(PTR)
        if alias.thread_local and address.op == ops.ADDRESS and address.symbol.thread_local:
            alias.target = address.symbol
        else:
            reference = self._address(address, start)
            alias.target, alias.offset = reference.symbol, reference.addend
        self.expect_end()

    def header(self, function: Function) -> list[str | None]:
        """Read up to a function's body, and give the names of its parameters."""
        self.at = 1
        while self.peek().startswith("!"):
            self._placement(function)
        self._prefix(function)
        convention = self.convention()
        result = self.parameter_attributes(VOID)
        start = self.at
        type_ = self.check_leaf_count(self.type(), start)
        if type_ is OPAQUE or isinstance(type_, FunctionType):
            self.fail(f"a function cannot give {type_}", start)
        if not self.peek().startswith("@") or self.scope.symbols.get(name_of(self.peek())) is not function:
            self.expected("the function's name")
        self.next()
        parameters, names, variadic = self._parameters()
        fixed_count = len(parameters) if variadic else None
        function.signature = Signature(result.with_type(type_), tuple(parameters), fixed_count, convention)
        while self._function_suffix(function):
            pass
        defined = self.statement.head == "define"
        if function.linkage in (("extern_weak", "common") if defined else _LINKAGES - {"external", "extern_weak"}):
            self.fail(f"a {'definition' if defined else 'declaration'} of a function cannot be '{function.linkage}'", 0)
        return names

    def _parameters(self) -> tuple[list[Parameter], list[str | None], bool]:
        parameters: list[Parameter] = []
        names: list[str | None] = []
        self.expect("(")
        while self.more(")", not parameters):
            if self.accept("..."):
                self.expect(")")
                return parameters, names, True
            parameters.append(self.parameter_attributes(self.value_type()))
            names.append(self.next() if self.peek().startswith("%") else None)
        return parameters, names, False

    def _function_suffix(self, function: Function) -> bool:
        start = self.at
        self._prefix(function)
        function.attributes |= self.function_attributes()
        if self.peek() in ("gc", "prologue"):
            self.fail(f"'{self.peek()}' on a function is not supported", self.at)
        if self.accept("prefix"):
            self._holder, type_, function.prefix = function, self.object_type(), Data()
            size = self.scope.module.layout.size(type_)
            if size > LARGEST_PREFIX:
                self.fail(f"this prefix data is too large: the limit is {LARGEST_PREFIX} bytes", start)
            self._initializer(function.prefix, 0, type_)
            function.prefix.write(size, b"")
        if self.accept("personality"):
            at = self.at
            function.personality = self._address(self.value_of_type(PTR)[0], at).symbol
        self._placement(function)
        return self.at > start

    def _prefix(self, symbol: Symbol) -> bool:
        """Read linkage, visibility and the like, and say whether they mark a mere declaration."""
        declared = False
        while True:
            word = self.peek()
            if word == "addrspace":
                self.address_space()
                continue
            if word == "appending" and not symbol.name.startswith("llvm."):
                self.fail("'appending' is supported only for LLVM's own variables", self.at)
            if word in _LINKAGES:
                symbol.linkage, declared = word, word in ("external", "extern_weak")
            elif word in ("default", "hidden", "protected"):
                symbol.visibility = word
            elif word == "externally_initialized":
                symbol.retained = True
            elif word in ("dllimport", "dllexport"):
                symbol.dll_storage = word
            elif word == "dso_local":
                symbol.dso_local = True
            elif word == "unnamed_addr":
                symbol.unnamed_address = True
            elif word == "thread_local":
                symbol.thread_local = True
            elif word not in _IGNORED:
                return declared
            self.next()
            if word == "thread_local" and self.peek() == "(":
                symbol.has_static_tls = not _STATIC_TLS_MODELS.isdisjoint(self.skip_brackets())

    def _placement(self, symbol: Symbol) -> bool:
        if self.accept("section"):
            symbol.section = self.string() or None
            if "\0" in (symbol.section or ""):
                self.fail("a section's name cannot hold a null byte")
        elif self.accept("align"):
            symbol.alignment = self.alignment()
        elif self.accept("comdat"):
            symbol.comdat = symbol.name
            if self.accept("("):
                symbol.comdat = name_of(self.next())
                self.expect(")")
        elif self.accept("code_model"):
            symbol.is_far = self.string() == "large" and not symbol.thread_local
        elif self.accept("partition"):
            if self.string():
                self.fail("partitions are not supported")
        elif self.peek().startswith("!"):
            if self.peek() in _METADATA_REQUESTS:
                self.fail(f"the metadata '{self.next()}' is not supported")
            kind, name = self.next(), self.metadata_operand()
            if kind == "!dbg" and isinstance(symbol, Function):
                symbol.source_line = self.scope.metadata.source_line(name)
                self.scope.subprograms[symbol] = name
            elif kind == "!dbg" and isinstance(symbol, Variable):
                symbol.described_as += self.scope.debug_metadata().global_variables(name)
        elif self.peek().startswith("sanitize_"):
            self.fail(f"the attribute '{self.next()}' is not supported")
        else:
            return self.accept("no_sanitize_address") or self.accept("no_sanitize_hwaddress")
        return True

    def _initializer(self, data: Data, offset: int, type_: Type) -> None:
        """Read an initial value. Aggregates go straight to bytes, so that a large table is never held as leaves."""
        layout, start = self.scope.module.layout, self.at
        if self.accept("zeroinitializer") or self.accept("undef") or self.accept("poison"):
            return
        if self.peek().startswith('c"'):
            if content := self.byte_string(type_).rstrip(b"\0"):
                data.write(offset, content)
            return
        opened = self.open_aggregate(type_) if isinstance(type_, (ArrayType, StructType)) else None
        if opened is None:
            self._leaves(data, offset, type_, self.value(self.check_leaf_count(type_, start)), start)
            return
        self.descend()
        offsets = layout.field_offsets(type_) if isinstance(type_, StructType) else None
        for index in range(opened[0]):
            member = self.member_type(type_, index)
            self._initializer(data, offset + (offsets[index] if offsets else index * layout.size(member)), member)
        for closer in opened[1]:
            self.expect(closer)
        self.depth -= 1

    def _leaves(self, data: Data, offset: int, type_: Type, leaves: list[Node], index: int) -> None:
        if isinstance(type_, (ArrayType, StructType)):
            self.fail("this initialiser is not supported", index)
        leaves = [self.builder.const(leaf.type, 0) if leaf.op == ops.UNDEF else leaf for leaf in self.scalars(leaves)]
        if isinstance(type_, VectorType) and type_.element.bits % 8:
            leaves = self.builder.reinterpret(leaves, [integer(type_.element.bits * type_.count)])
        for leaf in leaves:
            size = store_size(leaf.type)
            value = leaf.value if leaf.op == ops.CONST else self._link_time_value(leaf, index)
            if isinstance(value, Reference):
                data.references[offset] = value
            elif value:
                data.write(offset, self.scope.module.layout.to_bytes(value, size))
            offset += size

    def _address(self, node: Node, index: int) -> Reference:
        value = self._link_time_value(node, index)
        if not isinstance(value, Reference) or value.base is not None or isinstance(value.symbol, Label):
            self.fail("expected the address of a function or a variable", index)
        return value

    def _link_time_value(self, node: Node, index: int) -> Reference | int:
        """Evaluate a constant expression to what the linker can compute, or to a number if its addresses cancel."""
        terms, addend = _sum_of_addresses(node) or self.fail(_BEYOND_THE_LINKER, index)
        if not terms:
            return addend & node.type.mask
        by_sign = {sign: symbol for symbol, sign in terms.items()}
        if len(by_sign) < len(terms) or by_sign.keys() not in ({1}, {1, -1}):
            self.fail(_BEYOND_THE_LINKER, index)
        symbol, base = by_sign[1], by_sign.get(-1)
        if node.type.bits not in ((64,) if base is None else (32, 64)):
            self.fail(_BEYOND_THE_LINKER, index)
        between_labels = isinstance(symbol, Label) and isinstance(base, Label) and symbol.function is base.function
        if base is not None and not between_labels and base is not self._holder:
            self.fail("a distance must be from the symbol that holds it, or between one function's labels", index)
        return Reference(store_size(node.type), symbol, signed(addend & PTR.mask, 64), base)


def _sum_of_addresses(node: Node) -> tuple[dict[Symbol, int], int] | None:
    """How many times each address is added, and a constant, if an expression is no more than that."""
    terms: Counter[Symbol] = Counter()
    addend = 0
    pending = [(node, 1)]
    for term, sign in pending:
        if term.op == ops.CONST:
            addend += sign * signed(term.value, term.type.bits)
        elif term.op == ops.ADDRESS and not term.symbol.thread_local:
            terms[term.symbol] += sign
        elif term.op in (ops.ADD, ops.SUB, ops.PTRADD):
            pending += [(term.inputs[0], sign), (term.inputs[1], -sign if term.op == ops.SUB else sign)]
        elif term.op in (ops.PTRTOINT, ops.INTTOPTR, ops.TRUNC):
            pending.append((term.inputs[0], sign))
        else:
            return None
    return {symbol: count for symbol, count in terms.items() if count}, addend
