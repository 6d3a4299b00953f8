"""Read Cmm as people write it for GHC. docs/cmm.md describes the language."""

import os
import re
from collections.abc import Sequence
from typing import Final

from lowtide.frontends.cmm import info_tables
from lowtide.frontends.cmm.body_reader import Allocation, BodyReader, Deferred, Style, Use
from lowtide.frontends.cmm.checker import check_calls
from lowtide.frontends.cmm.data_reader import DataReader
from lowtide.frontends.cmm.expressions import HALF_WORD, Local, Type, plain
from lowtide.frontends.cmm.program import Module, Procedure
from lowtide.frontends.cmm.tokens import Source, Tokens
from lowtide.support import errors
from lowtide.support.errors import InputError
from lowtide.support.wording import counted

_DIRECTIVE: Final = re.compile(r"^[ \t]*#[ \t]*(?!line\b|pragma\b)[a-z]", re.MULTILINE)
_TABLE_MACROS: Final = {  # the numbers that each takes after its name
    "INFO_TABLE": ("pointers", "others", "kind"),
    "INFO_TABLE_FUN": ("pointers", "others", "kind"),
    "INFO_TABLE_CONSTR": ("pointers", "others", "index", "kind"),
    "INFO_TABLE_SELECTOR": ("field", "kind"),
    "INFO_TABLE_RET": ("kind",),
}


def read_module(text: str, name: str, folders: Sequence[str] = (), definitions: Sequence[str] = ()) -> Module:
    """Read and check a file's text. `folders` and `definitions` are the preprocessor's -I and -D."""
    source = Source(text, name)
    if not definitions and not _DIRECTIVE.search(source.text):
        return _Reader(Tokens(source.text, source.place), name).read()
    try:
        from lowtide.frontends.cmm.preprocessor import preprocess
    except ModuleNotFoundError as error:
        raise InputError(f"{name} needs the preprocessor: pip install pcpp") from error
    headers = os.path.normpath(os.path.join(errors.__file__, "../../runtime/include"))  # mypyc sets no `__file__`
    return _Reader(Tokens(*preprocess(source, [*folders, headers], definitions)), name).read()


class _Reader:
    def __init__(self, tokens: Tokens, name: str) -> None:
        self._tokens = tokens
        self._module = Module(name, written=tokens.names())
        self._data = DataReader(tokens, self._module)
        self._deferred = Deferred()
        self._results: dict[str, list[Type]] = {}  # of the foreign procedures that return
        self._checks_stack = False

    def read(self) -> Module:
        tokens = self._tokens
        while tokens.peek():
            if tokens.peek() == "section":
                self._data.section()
            elif tokens.peek() in ("import", "export"):
                self._data.imports()
            elif tokens.accept("STK_CHK_ALL"):
                tokens.expect("(", ")", ";")
                self._checks_stack = True
            else:
                is_private = tokens.peek(1) not in ("(", "{", ";", "return") and tokens.accept("private")
                if tokens.peek() == "CLOSURE":
                    self._data.closure(is_private)
                else:
                    self._procedure(is_private)
        self._check_module()
        return self._module

    def _procedure(self, is_private: bool) -> None:
        tokens, start = self._tokens, self._tokens.at
        procedure = Procedure("", place=tokens.place(start))
        reader, frame = BodyReader(self._data, procedure, self._deferred), []
        if tokens.peek() == "INFO_TABLE_RAW":
            procedure.label, procedure.info_table = self._data.raw_table(is_private)
        elif tokens.peek() in _TABLE_MACROS:
            frame = self._table(procedure, reader, is_private)
        else:
            procedure.is_foreign = tokens.accept("foreign")
            if procedure.is_foreign:
                tokens.choice("a calling convention", "C")
            if not tokens.at_name():
                raise tokens.unexpected("a procedure, a section or an import")
            procedure.label = self._data.define(tokens.name(), tokens.at - 1, is_private)
        tokens.accept("return")  # results come as arguments do
        if tokens.peek() == "(" or procedure.is_foreign:
            tokens.expect("(")
            reader.style = Style.FOREIGN if procedure.is_foreign else Style.HIGH_LEVEL
            procedure.parameters, procedure.frame = tokens.listed(reader.formal, ")"), frame
        formals = [*procedure.parameters, *frame]
        self._data.expressions.check_passable(formals, start)
        if len(set(formals)) < len(formals):
            raise tokens.error("two parameters have one name", start)
        reader.body()
        if self._checks_stack and reader.style is Style.HIGH_LEVEL:
            reader.check_stack_at_entry()
        if reader.result is not None:
            self._results[procedure.label] = reader.result
        self._module.procedures.append(procedure)

    def _table(self, procedure: Procedure, reader: BodyReader, is_private: bool) -> list[Local]:
        """Read one of the macros that describe an info table, and give the words of the frame if it is a frame's."""
        tokens, macro = self._tokens, self._tokens.take()
        tokens.expect("(")
        label = procedure.label = self._data.define(f"{tokens.name()}_info", tokens.at - 1, is_private)
        numbers = [self._number(what) for what in _TABLE_MACROS[macro]]
        if macro == "INFO_TABLE_RET":
            tokens.accept(",")
            frame = tokens.listed(reader.formal, ")")
            procedure.info_table = info_tables.for_frame(self._module, label, [x.type for x in frame[1:]], numbers[0])
            return frame
        tokens.expect(",")
        description = tokens.string()
        tokens.expect(",")
        tokens.string()  # the type's name, for profiling
        if macro == "INFO_TABLE_CONSTR":
            pointers, others, index, kind = numbers
            text = self._module.string(description)
            procedure.info_table = info_tables.for_constructor(label, kind, pointers, others, index, text)
        elif macro == "INFO_TABLE_SELECTOR":
            procedure.info_table = info_tables.for_selector(numbers[1], numbers[0])
        else:
            before = info_tables.for_known_function(self._number("pattern"), 0) if macro == "INFO_TABLE_FUN" else []
            procedure.info_table = before + info_tables.for_object(numbers[2], numbers[0], numbers[1])
        tokens.expect(")")
        return []

    def _number(self, what: str) -> int:
        self._tokens.expect(",")
        return self._data.expressions.integer(f"an info table's '{what}'", 1 << HALF_WORD.bits)

    def _check_module(self) -> None:
        deferred, procedures = self._deferred, {procedure.label: procedure for procedure in self._module.procedures}
        for use in deferred.uses:
            if use.label in procedures:
                self._check_use(use, procedures[use.label])
        for allocation in deferred.allocations:
            if allocation.info in procedures:
                self._check_allocation(allocation, procedures[allocation.info])
            elif f"{allocation.info}_info" in procedures:
                raise self._tokens.error(f"'NEW' takes an info table: write '{allocation.info}_info'", allocation.at)
        check_calls(self._module, lambda cause, at: self._tokens.error(cause, deferred.positions.get(at, 0)))

    def _check_allocation(self, allocation: Allocation, code: Procedure) -> None:
        """Refuse a `NEW` that disagrees with its table. One with no fields may have one, as GHC's collector needs."""
        if not code.info_table:
            raise self._tokens.error(f"'{code.label}' has no info table", allocation.at)
        fields = info_tables.words_after_info_pointer(code.info_table)
        if fields is not None and allocation.fields not in (fields, max(fields, 1)):
            cause = f"an object of '{code.label}' has {counted(fields, 'field')}, not {allocation.fields}"
            raise self._tokens.error(cause, allocation.at)

    def _check_use(self, use: Use, callee: Procedure) -> None:
        error, call, name = self._tokens.error, use.call, use.label
        if (call is not None) != callee.is_foreign:
            how = "'foreign \"C\"'" if callee.is_foreign else "'call' or 'jump'"
            raise error(f"'{name}' is {'' if callee.is_foreign else 'not '}a foreign procedure: use {how}", use.at)
        if call is None:
            return
        if call.fixed_count is not None:
            raise error(f"'{name}' is not variadic: leave out the '...'", use.at)
        read, formals = self._data.expressions, callee.parameters
        read.check_count(name, call.arguments, len(formals), use.at)
        call.arguments = [read.fit(x, formal.type, use.at) for x, formal in zip(call.arguments, formals, strict=True)]
        given = self._results.get(name, [])
        if call.result is not None and [plain(type_) for type_ in given] != [plain(call.result.type)]:
            raise error(f"'{name}' returns {given[0] if given else 'nothing'}, not {call.result.type}", use.at)
