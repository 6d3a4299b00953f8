"""Generate Cmm for a module of STG: its static closures, its info tables, and the code of each closure."""

from typing import cast

from lowtide.frontends.cmm import info_tables
from lowtide.frontends.cmm import program as p
from lowtide.frontends.cmm.expressions import (
    POINTER,
    WORD,
    Address,
    Literal,
    Load,
    Local,
    Type,
    is_tagged,
    literal,
    plain,
    tagged,
    untagged,
)
from lowtide.frontends.cmm.info_tables import Kind
from lowtide.frontends.cmm.stubs import Stubs
from lowtide.frontends.stg import syntax as s
from lowtide.frontends.stg.closures import Closure
from lowtide.frontends.stg.environment import (
    Element,
    Environment,
    TopLevel,
    constructor_form,
    function_form,
    static_closure,
    unknown,
)
from lowtide.frontends.stg.free_variables import free_variables
from lowtide.frontends.stg.generate_code import WRONG_TYPE, Checked, ProcedureGenerator
from lowtide.frontends.stg.layout import TYPE_OF, Layout, constructor_tag, field_reps
from lowtide.frontends.stg.objects import BindingGroup
from lowtide.frontends.stg.sharing import SharedCode, abstract_string
from lowtide.frontends.stg.static_references import StaticReferences
from lowtide.frontends.stg.syntax import Construct, Constructor, Lambda, Rep, Variable
from lowtide.support.errors import InputError


def generate(program: s.Program, checked: Checked | None = None) -> p.Module:
    return _ModuleGenerator(program, checked or {}).run()


class _ModuleGenerator:
    def __init__(self, program: s.Program, checked: Checked) -> None:
        self._checked = checked
        self._program = program
        self._module = p.Module(program.name)
        self._top_level = TopLevel(self._module)
        self._references = StaticReferences(self._module)
        self._stubs = Stubs(self._module)
        self._shared = SharedCode()
        self._slow_entries: dict[tuple[Type, ...], str] = {}

    def run(self) -> p.Module:
        program = self._program
        for variable, made in program.bindings:
            self._top_level.own[variable] = _top_level_element(variable, made)
        for type_ in program.types:
            self._data_type(type_)
        for variable, made in program.bindings:
            before = len(self._module.sections)
            self._binding(variable, made)
            for section in self._module.sections[before:]:
                section.place = variable.place
        for variable in self._top_level.imported:
            if variable.imported is not None and variable.imported.reaches_cafs:
                self._references.add_import(f"{variable.symbol}_closure", f"{variable.symbol}_info")
        self._shared.redirect()
        self._references.make_tables()
        if program.is_static:
            self._module.is_position_dependent = program.is_for_ghc
            self._module.nearby = self._references.named() - self._top_level.c_symbols
        return self._module

    def _label(self, variable: Variable, suffix: str) -> str:
        label = f"{variable.symbol}_{suffix}"
        if variable.is_exported:
            self._module.exports.add(label)
        return label

    def _binding(self, variable: Variable, made: s.TopLevelValue) -> None:
        if isinstance(made, bytes):
            self._module.add_data(self._label(variable, "bytes"), [made + b"\0"], read_only=True)
        elif isinstance(made, Lambda):
            self._code(variable, made)
        elif made.constructor.fields or made.constructor.symbol != variable.symbol:  # else its type has made it
            fields = Environment(self._top_level).find_all(made.arguments)
            self._static_record(self._label(variable, "closure"), made.constructor, fields)

    # Constructors.

    def _data_type(self, type_: s.DataType) -> None:
        module = self._module
        for constructor in type_.constructors:
            self._constructor_code(constructor)
            if not constructor.fields:
                module.exports.add(f"{constructor.symbol}_closure")
                self._static_record(f"{constructor.symbol}_closure", constructor, [])
        if not any(constructor.fields for constructor in type_.constructors):
            table: list[p.Datum] = [Address(f"{c.symbol}_closure", constructor_tag(c)) for c in type_.constructors]
            module.exports.add(module.add_data(f"{type_.symbol}_closure_tbl", table, read_only=True).label)

    def _constructor_code(self, constructor: Constructor) -> None:
        """Generate a constructor's info table, and its code, which returns it with its tag."""
        module, layout = self._module, Layout(field_reps(constructor))
        procedure = p.Procedure(f"{constructor.symbol}_con_info")
        procedure.parameters = [procedure.new_local(POINTER)]
        procedure.entry.end = p.Return([tagged(procedure.parameters[0], constructor_tag(constructor))])
        if self._checked:  # a call takes a tag for an arity, and so comes here with the pointer still tagged
            wrong, right = p.Block(end=p.Jump(Address(WRONG_TYPE), [])), procedure.entry
            procedure.entry = p.Block(end=p.Branch(is_tagged(procedure.parameters[0]), wrong, right))
        kind = info_tables.shaped(Kind.CONSTRUCTOR, layout.pointers, layout.others)
        description = module.string(constructor.name.encode())
        procedure.info_table = info_tables.for_constructor(
            procedure.label, kind, layout.pointers, layout.others, constructor.index, description
        )
        if not self._program.is_for_ghc:
            fields = zip(field_reps(constructor), layout.offsets, strict=True)
            formats = [info_tables.field_format(TYPE_OF[rep], True, at) for rep, at in fields]
            info_tables.set_field_formats(module, procedure.info_table, procedure.label, formats)
        module.procedures.append(procedure)
        module.exports.add(procedure.label)

    def _static_record(self, label: str, constructor: Constructor, fields: list[Element]) -> None:
        layout = Layout(field_reps(constructor))
        items: list[p.Datum] = [Address(f"{constructor.symbol}_con_info")]
        end = WORD.size
        for at, field in sorted(zip(layout.offsets, fields, strict=True), key=lambda pair: pair[0]):
            assert isinstance(field.location, (Address, Literal))
            items += [bytes(at - end), field.location] if at > end else [field.location]
            end = at + field.location.type.size
        if layout.size > end:
            items.append(bytes(layout.size - end))
        if layout.pointers:
            items.append(self._references.add_closure(label, [x.label for x in items if isinstance(x, Address)]))
        self._module.add_data(label, items)

    # Functions and thunks.

    def _code(self, variable: Variable, code: Lambda) -> None:
        group = BindingGroup(self._top_level, self._stubs, variable.symbol, free_variables(code), [])
        if group.free[code]:
            raise InputError(f"'{group.free[code][0].name}' is not in scope in '{variable.name}'", variable.place)
        own = Closure(variable, code, f"{variable.symbol}_info", self._top_level.own[variable].form)
        fields: list[p.Datum] = []
        if abstracted := abstract_string(code):
            own.code, name, string = abstracted
            own.captured[name] = [Element(Rep.WORD, Local(WORD, name.name, 0))]
            fields.append(cast(Address, Environment(self._top_level).find(string)[0].location))
        group.closures.append(own)
        label, info = self._label(variable, "closure"), self._procedures(group)
        link = self._references.add_closure(label, [info], is_caf=not code.parameters, info=info)
        # A static thunk has a word for its value before its link, and one for the runtime after it.
        payload: list[p.Datum] = [link] if code.parameters else [literal(0), link, literal(0), *fields]
        self._module.add_data(label, [Address(info), *payload])

    def _procedures(self, group: BindingGroup) -> str:
        """Generate the code of a top-level closure and of all that it makes. Give the label of its own."""
        made = []
        for closure in group.closures:  # which grows
            made.append((closure, ProcedureGenerator(closure, group, self._program.is_for_ghc, self._checked).run()))
        kept = []
        for closure, procedure in reversed(made):
            layout = closure.layout()
            if closure.is_static and self._is_entered_by_name(closure):
                info = self._label(closure.variable, "info")
                self._shared.keep(procedure)
            else:
                info = self._shared.label_for(
                    procedure, (closure.is_static, closure.form.arity, layout.pointers, layout.others)
                )
            if info == procedure.label:
                procedure.info_table = self._info_table(closure, [local.type for local in procedure.parameters[1:]])
                kept.append(procedure)
        self._module.procedures += reversed(kept)
        return info

    def _is_entered_by_name(self, closure: Closure) -> bool:
        """Whether other code may name a static closure's code. GHC's reaches a CAF's only through the closure."""
        if closure.code.parameters or not closure.code.updatable:
            return True
        return closure.variable.is_exported and not self._program.is_for_ghc

    def _info_table(self, closure: Closure, parameters: list[Type]) -> list[p.Datum]:
        arity, layout = closure.form.arity, closure.layout()
        if closure.is_static:
            table = info_tables.for_object(Kind.STATIC_FUNCTION if arity else Kind.STATIC_THUNK, 0, 0)
        else:
            kind = info_tables.shaped(Kind.FUNCTION if arity else Kind.THUNK, layout.pointers, layout.others)
            table = info_tables.for_object(kind, layout.pointers, layout.others)
        if not arity:
            return table
        pattern = info_tables.argument_pattern(parameters)
        if self._program.is_for_ghc and pattern is not None:
            return info_tables.for_known_function(pattern, arity) + table
        slow_entry = self._slow_entry(tuple(map(plain, parameters)))
        return info_tables.for_function(self._module, closure.info, arity, parameters, slow_entry) + table

    def _slow_entry(self, types: tuple[Type, ...]) -> str:
        """The label of code that takes a function's arguments off the stack and enters it. Functions may share it."""
        if types not in self._slow_entries:
            procedure = p.Procedure(f"slow${len(self._slow_entries)}")
            node = procedure.new_local(POINTER)
            procedure.parameters, procedure.frame = [node], list(map(procedure.new_local, types))
            procedure.entry.end = p.Jump(Load(WORD, untagged(node)), [node, *procedure.frame])
            self._module.procedures.append(procedure)
            self._slow_entries[types] = procedure.label
        return self._slow_entries[types]


def _top_level_element(variable: Variable, made: s.TopLevelValue) -> Element:
    if isinstance(made, bytes):
        return Element(Rep.WORD, Address(f"{variable.symbol}_bytes"))
    if isinstance(made, Construct):
        return static_closure(variable.symbol, constructor_form(made.constructor))
    arity = s.arity_of(made.parameters)
    form = function_form(arity, f"{variable.symbol}_info") if arity else unknown(variable)
    return static_closure(variable.symbol, form)
