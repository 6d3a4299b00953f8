"""Read a module from LLVM IR text.

Names may be used before they are defined, so the file is read in rounds: first what each statement
defines, then everything but function bodies, then the bodies.
"""

import re
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Final

from lowtide.frontends.llvm.body_parser import BodyParser
from lowtide.frontends.llvm.global_parser import GlobalParser
from lowtide.frontends.llvm.module_flags import ModuleFlags
from lowtide.frontends.llvm.operand_parser import may_pin_floats
from lowtide.frontends.llvm.scope import Scope
from lowtide.frontends.llvm.tokens import Source, Statement, Tokens, name_of
from lowtide.frontends.llvm.type_parser import TypeParser
from lowtide.ir.assembly import Template
from lowtide.ir.attributes import Signature
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Graph
from lowtide.ir.intrinsic import Finder
from lowtide.ir.layout import DataLayout
from lowtide.ir.module import Deferred, Function, Module, Startup
from lowtide.ir.monitor import Naming
from lowtide.ir.processor import Processor
from lowtide.ir.symbols import Alias, Symbol, Variable
from lowtide.ir.types import VOID
from lowtide.support.errors import InputError, Place

if TYPE_CHECKING:
    from lowtide.frontends.llvm.templates.bodies import TemplateReader

FEWEST_FOR_TEMPLATES: Final = 300  # named instructions in a module: with fewer, too few lines share a shape

_FUNCTION_NAME: Final = re.compile(r'@(?:[-\w.$]+|"[^"]*")', re.ASCII)
_NAMED_INSTRUCTION: Final = re.compile(r"\n[ \t]++%")
_ALIAS: Final = r"[ \t]*=[\w \t()]*?\b(?:alias|ifunc)\b"
_BODY: Final = re.compile(r"\{[ \t]*(?:;.*)?$", re.MULTILINE)
_LAYOUT_PART: Final = r"[eE]|m:[a-z]|(?:[SPAGifvapns]|F[in]|ni|p[a-z]+)\d{0,8}(?::\d{1,8})*"
_BITCODE: Final = tuple([magic.decode(errors="surrogateescape") for magic in (b"BC\xc0\xde", b"\xde\xc0\x17\x0b")])


class _Body:
    """A definition whose header has been read."""

    def __init__(self, function: Function, statement: Statement, header: GlobalParser, names: list[str | None]) -> None:
        self.function = function
        self.statement = statement
        self.parameter_names = names
        self.first_token = header.at
        is_regular = header.peek() == "{" and not header.peek(1)
        self.start = header.statement.end if is_regular else None  # after its brace, if that ends a line


class Reader:
    """Reads one file. Making it finds the triple, so that `read` can be given what that target says."""

    def __init__(self, text: str, name: str) -> None:
        self.source = Source(text, name)
        if text.startswith(_BITCODE):
            raise InputError("this is LLVM bitcode: turn it into text with llvm-dis", Place(name, 1, 1, ""))
        if "\0" in text[:4] or text.startswith("\x7fELF"):
            raise InputError("this is not UTF-8 text", Place(name, 1, 1, ""))
        self.triple = ""
        self.triple_place: Place | None = None
        self._is_for_mach_o = False
        self._layout = ""
        self._layout_place: Place | None = None
        self._statements = self.source.statements()
        Tokens(self.source, self._statements[0]).expect_end()
        for statement in self._statements:
            if statement.head == "target":
                self._target_statement(Tokens(self.source, statement))

    def read(
        self,
        triple: str,
        default_layout: str,
        intrinsics: Finder,
        processor: Processor,
        naming: Naming | None = None,
        deferred: Deferred | None = None,
        promotes: bool = False,
    ) -> Module:
        """Read the module. If `deferred` is given, it gets each body that nothing else in the text depends on.

        `promotes` permits reading a slot as values: see Note [Variables while reading].
        """
        layout = DataLayout(self._layout or default_layout)
        self._is_for_mach_o = "m:o" in default_layout.split("-")
        if layout.text != default_layout:
            self._check_layout(layout, DataLayout(default_layout), triple)
        scope = Scope(self.source, Module(self.source.name, triple, layout), intrinsics)
        scope.module.processor = processor
        definitions = [(s, symbol) for s in self._statements if (symbol := self._declare(scope, s)) is not None]
        flags, bodies = ModuleFlags(scope), _read_globals(scope, definitions)
        flags.apply(scope.module)
        templates = _template_reader(scope, promotes)
        readers: Deferred = {body.function: partial(_read_body, scope, body, templates, naming) for body in bodies}
        if deferred is None or _bodies_are_entangled(self.source.text, [symbol for _, symbol in definitions]):
            for read_body in readers.values():
                read_body()
        else:
            deferred.update(readers)
        _attach_labels(scope)
        _check_aliases(scope.module)
        if self._is_for_mach_o:  # whose images bind to their own definitions, unless those are weak
            for symbol in scope.module.symbols.values():
                symbol.dso_local |= symbol.has_body and symbol.linkage == "external"
        flags.allow_interposition(scope.module)
        _apply_special_variables(scope)
        return scope.module

    def _check_layout(self, layout: DataLayout, usual: DataLayout, triple: str) -> None:
        if not all(re.fullmatch(_LAYOUT_PART, part) for part in layout.text.split("-")):
            raise InputError("this data layout is not understood", self._layout_place)
        narrow_pointers = re.search(r"\bp0?:(?!64\b)", layout.text)
        if narrow_pointers or layout.big_endian != usual.big_endian:
            raise InputError(f"this data layout is not one for {triple}", self._layout_place)

    def _target_statement(self, tokens: Tokens) -> None:
        tokens.next()
        if tokens.peek() not in ("triple", "datalayout"):
            tokens.expected("'triple' or 'datalayout'")
        kind = tokens.next()
        tokens.expect("=")
        if kind == "triple":
            self.triple_place, self.triple = tokens.place(tokens.at), tokens.string()
        else:
            self._layout_place, self._layout = tokens.place(tokens.at), tokens.string()
        tokens.expect_end()

    def _declare(self, scope: Scope, statement: Statement) -> Symbol | None:
        """Note what a statement defines, and give it if it is a symbol."""
        head, text = statement.head, self.source.text
        if head.startswith("!"):
            scope.metadata.statements[head] = statement
        elif head.startswith("%"):
            scope.type_statements[name_of(head)] = statement
        elif head.startswith("@"):
            is_alias = re.compile(_ALIAS).match(text, text.index(head, statement.start) + len(head), statement.end)
            return self._add(scope, (Alias if is_alias else Variable)(name_of(head)), statement.start)
        elif head in ("define", "declare"):
            match = _FUNCTION_NAME.search(text, statement.start, statement.end)
            if match is None:
                raise InputError("expected a function's name", self.source.place(statement.start))
            return self._add(scope, Function(name_of(match[0])), match.start())
        elif head == "attributes":
            _attribute_group(TypeParser(scope, statement))
        elif head and head[0] != "^" and head != "target":
            _minor_statement(Tokens(self.source, statement), scope.module)
        return None

    def _add(self, scope: Scope, symbol: Symbol, offset: int) -> Symbol:
        symbol.place = self.source.place(offset)
        if scope.symbols.setdefault(symbol.name, symbol) is not symbol:
            raise InputError(f"{symbol} is defined twice", symbol.place)
        if not self._is_for_mach_o:  # this prefix asks for no mangling, and only Mach-O has any
            symbol.name = symbol.name.removeprefix("\1")
        if symbol.name in ("", "\1") or "\0" in symbol.name:
            raise InputError("a name cannot be empty or hold a null byte", symbol.place)
        if not symbol.name.startswith("llvm.") and scope.module.symbols.setdefault(symbol.name, symbol) is not symbol:
            raise InputError(f"{symbol} is defined twice", symbol.place)
        return symbol


def _bodies_are_entangled(text: str, symbols: list[Symbol]) -> bool:
    """Whether some symbol depends on a function's body, or is added as one is read."""
    return "blockaddress" in text or "@llvm.coro.noop" in text or any(isinstance(x, Alias) for x in symbols)


def _attribute_group(parser: TypeParser) -> None:
    parser.next()
    if not parser.peek().startswith("#"):
        parser.expected("the number of an attribute group")
    name = parser.next()
    parser.expect("=")
    parser.expect("{")
    parser.scope.attribute_groups[name] = parser.function_attributes(in_group=True)
    parser.expect("}")
    parser.expect_end()


def _minor_statement(tokens: Tokens, module: Module) -> None:
    head = tokens.next()
    tokens.expect("asm" if head == "module" else "=")
    if head.startswith("$"):
        tokens.expect("comdat")
        if tokens.next() != "any":
            tokens.fail("comdats other than 'any' are not supported")
    elif (text := tokens.string()).strip() and head == "module":
        module.assembly.append(Template(text, (text,), tokens.place(tokens.at - 1)))
    tokens.expect_end()


def _read_globals(scope: Scope, definitions: list[tuple[Statement, Symbol]]) -> list[_Body]:
    """Read all but function bodies, and give those."""
    constants = Builder(scope.module, Graph(Signature.of(VOID), scope.module.layout))
    bodies = []
    for statement, symbol in definitions:
        if isinstance(symbol, Variable):
            GlobalParser(scope, statement, constants).variable(symbol)
        elif isinstance(symbol, Alias):
            GlobalParser(scope, statement, constants).alias(symbol)
        elif isinstance(symbol, Function) and not symbol.name.startswith("llvm."):
            name = _FUNCTION_NAME.search(scope.source.text, statement.start, statement.end)
            opening = _BODY.search(scope.source.text, name.end() if name else statement.start, statement.end)
            header = Statement(statement.head, statement.start, opening.end() if opening else statement.end)
            parser = GlobalParser(scope, header, constants)
            names = parser.header(symbol)
            if statement.head == "define":
                bodies.append(_Body(symbol, statement, parser, names))
            else:
                parser.expect_end()
    return bodies


def _template_reader(scope: Scope, promotes: bool) -> "TemplateReader | None":
    """The quicker reader of bodies, if the module suits it. See Note [Templates]."""
    named = list(islice(_NAMED_INSTRUCTION.finditer(scope.source.text), FEWEST_FOR_TEMPLATES))
    if len(named) < FEWEST_FOR_TEMPLATES or may_pin_floats(scope):
        return None
    from lowtide.frontends.llvm.templates.bodies import TemplateReader

    return TemplateReader(scope, promotes)


def _read_body(scope: Scope, body: _Body, templates: "TemplateReader | None", naming: Naming | None) -> None:
    names = None
    if templates is not None and body.start is not None:
        names = templates.read(body.function, body.statement, body.start, body.parameter_names)
    if names is None:
        parser = BodyParser(scope, body.statement, body.function)
        parser.at, names = body.first_token, parser.locals
        parser.body(body.parameter_names)
    if naming is not None:
        names.report(body.function, naming)


def _attach_labels(scope: Scope) -> None:
    for label, place in scope.label_places.items():
        function = label.function
        assert isinstance(function, Function)
        block = scope.blocks.get(function, {}).get(label.name)
        if block is None:
            raise InputError(f"{function} has no block %{label.name}", place)
        if block is function.body.entry:
            raise InputError(f"the address of the entry block of {function} cannot be taken", place)
        block.label = label


def _check_aliases(module: Module) -> None:
    """Point each alias straight at what it ends at. A chain is shortened from its far end, so it is walked once."""
    for symbol in module.symbols.values():
        chain: dict[Alias, None] = {}
        while isinstance(symbol, Alias) and symbol not in chain:
            chain[symbol] = None
            symbol = symbol.target
        for alias in reversed(chain):
            if not isinstance(symbol, (Function, Variable)) or not symbol.is_defined or symbol.linkage == "common":
                raise InputError("an alias must name something that this module defines", alias.place)
            if isinstance(alias.target, Alias):
                if alias.target.indirect and (alias.indirect or alias.offset):
                    raise InputError("only a plain alias can name an ifunc", alias.place)
                alias.offset += alias.target.offset
                alias.indirect |= alias.target.indirect
            alias.target = symbol


def _apply_special_variables(scope: Scope) -> None:
    module = scope.module
    for name, variable in scope.symbols.items():
        if not name.startswith("llvm.") or not isinstance(variable, Variable) or variable.data is None:
            continue
        if name in ("llvm.global_ctors", "llvm.global_dtors") and variable.size % 24:
            raise InputError("each entry must be a priority, a function and a pointer", variable.place)
        for offset, reference in variable.data.references.items():
            if name in ("llvm.used", "llvm.compiler.used"):
                reference.symbol.retained = True
            elif name in ("llvm.global_ctors", "llvm.global_dtors") and offset % 24 == 8:
                priority = module.layout.from_bytes(variable.data.read(offset - 8, 4))
                module.startups.append(Startup(reference.symbol, priority, name == "llvm.global_dtors"))
