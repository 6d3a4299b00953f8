"""Write an STG program as text that the reader turns back into the same program.

Names are made legal and distinct on the way, since those of GHC's programs are neither. Symbols stay.
"""

import re
import unicodedata
from typing import Final

from lowtide.frontends.stg import syntax as s
from lowtide.frontends.stg.checker import evident_shape, missing_alternatives
from lowtide.frontends.stg.spelling import (
    DEFAULT_MODULE,
    ENTRY,
    KEYWORDS,
    POINTER,
    continues_name,
    default_symbol,
    is_name,
    names_constructor,
    spell_label,
    spell_literal,
    spell_shape,
    spell_string,
)
from lowtide.frontends.stg.syntax import (
    Atom,
    Constructor,
    DataType,
    Expression,
    Leaf,
    Literal,
    Program,
    Shape,
    Variable,
)
from lowtide.frontends.stg.trampoline import Steps, run

_DEEPEST_INDENT: Final = 30  # or the text of a deep program would be quadratic
_QUALIFIER: Final = re.compile(r"^(?:[\w.-]+:(?=[A-Z]))?(?:[A-Z][\w']*\.(?=.))*")


def print_program(program: Program, prelude: Program | None = None) -> str:
    """Give a program's text. What is in `prelude` is only named, since the reader will supply it."""
    return _Printer(program, prelude or Program("")).text()


def _uses(program: Program) -> tuple[dict[Variable, None], dict[DataType, None]]:
    """The variables and the types that a program's code mentions, in an order that depends on nothing else."""
    variables: dict[Variable, None] = {}
    types = dict.fromkeys(program.types)
    parts: list[object] = [value for _, value in program.bindings]
    for part in parts:
        if isinstance(part, Variable):
            if part not in variables and part.imported is not None:
                parts.append(part.imported.constructor)
            variables[part] = None
        elif isinstance(part, (Constructor, DataType)):
            types[part.type if isinstance(part, Constructor) else part] = None
        elif isinstance(part, s.Lambda):
            parts.append(part.body)
        elif isinstance(part, (s.Let, s.Join)):
            parts += [*(value for _, value in part.bindings), part.body]
        elif isinstance(part, s.Case):
            parts += [part.scrutinee, *(x for each in part.alternatives for x in (each.pattern, each.body))]
        elif isinstance(part, Leaf):
            parts += [*(getattr(part, key, None) for key in ("function", "constructor", "type", "target"))]
            parts += part.arguments
    return variables, types


def _constant(variable: Variable) -> Constructor | None:
    """The constructor with no fields whose one value a variable is, or else None."""
    constructor = variable.imported and variable.imported.constructor
    return constructor if constructor and not constructor.fields and constructor.symbol == variable.symbol else None


def _bracketed(attributes: list[str]) -> str:
    return f" [{', '.join(filter(None, attributes))}]" if any(attributes) else ""


class _Namer:
    """Gives each variable and type a distinct name that the reader accepts."""

    def __init__(self, capitalised: bool) -> None:
        self._capitalised = capitalised
        self._tries: dict[str, int] = {}
        self.taken = {*KEYWORDS, "_"}

    def fresh(self, wanted: str) -> str:
        base = "".join(filter(continues_name, _QUALIFIER.sub("", wanted)))
        if not is_name(base) or names_constructor(base) != self._capitalised or base == "_":
            base = ("C" if self._capitalised else "x") + base.lstrip("_")
        name = base = unicodedata.normalize("NFC", base)
        while name in self.taken:
            self._tries[base] = self._tries.get(base, 1) + 1
            name = f"{base}_{self._tries[base]}"
        self.taken.add(name)
        return name

    def forget(self, names: list[str]) -> None:
        self.taken.difference_update(names)
        self._tries.clear()


class _Printer:
    def __init__(self, program: Program, prelude: Program) -> None:
        self._program = program
        self._prelude = prelude
        self._used, types = _uses(program)
        self._types = [type_ for type_ in types if type_ not in prelude.types]
        self._namer = _Namer(capitalised=False)
        self._names: dict[Variable | Constructor | DataType, str] = {}
        self._locals: list[Variable] = []
        self._joins: set[Variable] = set()
        self._parts: list[str] = []

    def text(self) -> str:
        program, own = self._program, set(self._program.types)
        imports = [x for x in self._used if x.imported is not None and x.shape and _constant(x) is None]
        imports.sort(key=lambda variable: variable.symbol)
        self._name_globals([*(variable for variable, _ in self._prelude.bindings + program.bindings), *imports])
        is_plain = re.fullmatch(r"[A-Z]\w*(\.[A-Z]\w*)*", program.name, re.ASCII)
        attributes = _bracketed(["ghc" if program.is_for_ghc else "", "static" if program.is_static else ""])
        header = [f"module {program.name if is_plain else spell_string(program.name)}{attributes};"]
        groups = [
            header if program.name != DEFAULT_MODULE or attributes else [],
            [f"{'' if type_ in own else 'import '}{self._data(type_, type_ in own)};" for type_ in self._types],
            [self._import(variable) for variable in imports],
            *([self._definition(variable, value)] for variable, value in program.bindings),
        ]
        return "\n".join("\n".join(group) + "\n" for group in groups if group)

    def _name_globals(self, variables: list[Variable]) -> None:
        types, constructors = _Namer(capitalised=True), _Namer(capitalised=True)
        for type_ in self._prelude.types + self._types:
            self._names[type_] = types.fresh(type_.name)
            self._names |= {constructor: constructors.fresh(constructor.name) for constructor in type_.constructors}
        for variable in variables:
            self._names[variable] = self._namer.fresh(variable.name)

    # Declarations.

    def _symbol(self, part: Variable | Constructor | DataType, is_own: bool) -> str:
        is_default = is_own and part.symbol == default_symbol(self._program.name, self._names[part])
        return "" if is_default else f"symbol {spell_string(part.symbol)}"

    def _data(self, type_: DataType, is_own: bool) -> str:
        head, constructors = f"data {self._names[type_]}{_bracketed([self._symbol(type_, is_own)])}", []
        for constructor in type_.constructors:
            name = self._names[constructor]
            description = f"description {spell_string(constructor.name)}" if name != constructor.name else ""
            attributes = _bracketed([self._symbol(constructor, is_own), description])
            constructors.append(" ".join([name + attributes, *map(spell_shape, constructor.fields)]))
        space = " " if len(head) + sum(len(text) + 3 for text in constructors) < 100 else "\n  "
        return head + "".join(f"{space}{'|' if index else '='} {text}" for index, text in enumerate(constructors))

    def _import(self, variable: Variable) -> str:
        known = variable.imported
        assert known is not None
        attributes = [self._symbol(variable, False), f"arity {known.arity}" if known.arity else ""]
        attributes += [f"constructor {self._names[known.constructor]}"] if known.constructor else []
        if not known.reaches_cafs:
            attributes.append("no_cafs")
        return f"import {self._binder(variable)}{_bracketed(attributes)};"

    def _definition(self, variable: Variable, value: s.TopLevelValue) -> str:
        self._parts = ["export "] if variable.is_exported and variable.symbol != ENTRY else []
        symbol = self._symbol(variable, True)
        if isinstance(value, bytes):
            self._parts.append(f"{self._names[variable]}{_bracketed([symbol])} = {spell_string(value)}")
        else:
            run(self._binding(variable, value, 0, symbol))
        self._namer.forget([self._names.pop(local) for local in self._locals])  # GHC binds some again elsewhere
        self._locals = []
        return "".join(self._parts) + ";"

    # Variables.

    def _binder(self, variable: Variable, evident: Shape = POINTER) -> str:
        """A variable where it is bound, with its shape unless that is `evident`, which the reader would give it."""
        if not variable.shape:
            return "()"
        name = self._name(variable) if variable in self._used or variable in self._names else "_"
        if variable.shape == POINTER and not variable.may_be_function:
            return f"{name}:data"
        return name if variable.shape == evident else f"{name}:{spell_shape(variable.shape)}"

    def _name(self, variable: Variable) -> str:
        if variable not in self._names:
            self._names[variable] = self._namer.fresh(variable.name)
            self._locals.append(variable)
        return self._names[variable]

    def _atom(self, atom: Atom) -> str:
        if isinstance(atom, Literal):
            return spell_literal(atom)
        return self._names[_constant(atom) or atom] if atom.shape else "()"

    # Expressions.

    def _line(self, depth: int, text: str = "") -> None:
        self._parts.append(f"\n{'  ' * min(depth, _DEEPEST_INDENT)}{text}")

    def _nested(self, expression: Expression, depth: int) -> Steps[None]:
        """Write an expression on this line if it is a leaf, and otherwise indented on the next."""
        if isinstance(expression, Leaf):
            self._parts.append(" ")
        else:
            self._line(depth + 1)
        yield self._expression(expression, depth + 1)

    def _binding(self, variable: Variable, value: s.Lambda | s.Construct, depth: int, symbol: str = "") -> Steps[None]:
        attributes, parameters = [symbol], list[Variable]()
        if isinstance(value, s.Lambda):
            parameters = value.parameters
            if not parameters and variable not in self._joins:
                if not value.updatable:
                    attributes.append("reentrant")
                elif isinstance(value.body, s.Construct):
                    attributes.append("thunk")
        name = self._names[variable] if variable in self._joins else self._binder(variable)
        self._parts.append(" ".join([name + _bracketed(attributes), *map(self._binder, parameters), "="]))
        yield self._nested(value.body if isinstance(value, s.Lambda) else value, depth)

    def _close(self, after: Expression, keyword: str, depth: int) -> None:
        if isinstance(after, Leaf):
            self._parts.append(f" {keyword}")
        else:
            self._line(depth, keyword)

    def _expression(self, expression: Expression, depth: int) -> Steps[None]:
        if isinstance(expression, (s.Let, s.Join)):
            keyword = "let " if isinstance(expression, s.Let) else "join "
            for variable, _ in expression.bindings:
                self._name(variable)
                if isinstance(expression, s.Join):
                    self._joins.add(variable)
            for index, (variable, value) in enumerate(expression.bindings):
                self._parts.append("and " if index else keyword)
                yield self._binding(variable, value, depth)
                if index + 1 == len(expression.bindings):
                    self._close(value.body if isinstance(value, s.Lambda) else value, "in", depth)
                self._line(depth)
            yield self._expression(expression.body, depth)
        elif isinstance(expression, s.Case):
            yield self._case(expression, depth)
        else:
            self._parts.append(self._leaf(expression))

    def _case(self, case: s.Case, depth: int) -> Steps[None]:
        scrutinee, binder, alternatives = case.scrutinee, case.binder, case.alternatives
        is_jump = isinstance(scrutinee, s.Apply) and scrutinee.function in self._joins
        evident = evident_shape(scrutinee) if isinstance(scrutinee, Leaf) and not is_jump else None
        is_partial = bool(missing_alternatives(case))
        has_pattern = any(each.pattern is not None or each.fields for each in alternatives)
        if len(alternatives) == 1 and not is_partial and not (has_pattern and binder in self._used):
            if has_pattern:
                self._parts.append(f"eval {self._pattern(alternatives[0])} =")
            elif not binder.shape or (binder not in self._used and binder.shape == evident):
                self._parts.append("do")
            else:
                self._parts.append(f"eval {self._binder(binder, evident or POINTER)} =")
            yield self._nested(scrutinee, depth)
            self._close(scrutinee, "in", depth)
            self._line(depth)
            yield self._expression(alternatives[0].body, depth)
            return
        self._parts.append("case")
        yield self._nested(scrutinee, depth)
        self._close(scrutinee, "of", depth)
        if binder.shape and (binder in self._used or not has_pattern):
            self._parts.append(f" {self._binder(binder, evident or POINTER)}")
        self._parts.append(" {" if binder.shape else " _:() {")
        for alternative in sorted(alternatives, key=lambda each: each.pattern is None):
            self._line(depth + 1, f"{self._pattern(alternative)} ->")
            yield self._nested(alternative.body, depth + 1)
            self._parts.append(";")
        if is_partial:
            self._line(depth + 1, "_ -> unreachable;")
        self._line(depth, "}")

    def _pattern(self, alternative: s.Alternative) -> str:
        pattern, fields = alternative.pattern, alternative.fields
        if isinstance(pattern, Constructor):
            evident = pattern.fields if len(fields) == len(pattern.fields) else [()] * len(fields)
            return " ".join([self._names[pattern], *map(self._binder, fields, evident)])
        if isinstance(pattern, Literal):
            return spell_literal(pattern)
        return f"({', '.join(map(self._binder, fields))})" if fields else "_"

    def _leaf(self, leaf: Leaf) -> str:
        arguments = [self._atom(argument) for argument in leaf.arguments]
        if isinstance(leaf, s.Apply):
            return " ".join([self._names.get(leaf.function) or self._atom(leaf.function), *arguments])
        if isinstance(leaf, s.Construct):
            return " ".join([self._names[leaf.constructor], *arguments])
        if isinstance(leaf, s.Primitive):
            return " ".join([leaf.name + (f" [type {self._names[leaf.type]}]" if leaf.type else ""), *arguments])
        if isinstance(leaf, s.Values):
            is_literal = len(arguments) == 1 and isinstance(leaf.arguments[0], Literal)
            return arguments[0] if is_literal else f"({', '.join(arguments)})"
        if isinstance(leaf, s.CmmCall):
            return f"cmm {spell_label(leaf.label)}({', '.join(arguments)})"
        for position, offset in leaf.offsets.items():
            arguments[position] += f" + {offset}"
        label = leaf.target.value if isinstance(leaf.target, Literal) else None
        target = spell_label(label) if isinstance(label, str) else f"*{self._atom(leaf.target)}"
        if leaf.fixed_count is not None:
            arguments.insert(leaf.fixed_count, "...")
        safety = "" if leaf.safety == "unsafe" else f"[{leaf.safety}] "
        result = f": {spell_shape(leaf.result)}" if leaf.result else ""
        return f"ccall {safety}{target}({', '.join(arguments)}){result}"
