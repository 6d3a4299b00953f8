"""Refuse Python's own statements where they seem to be part of the generated code's control flow.

Note [Python's assignments]
The body of `with b.if_(...)` runs once, so a name that it rebinds keeps its new value whatever the condition, and a
name that a loop rebinds never carries a value to the next turn. A code generator relies on just that for its own
counters and flags. So rebinding is no mistake until generated code depends on the result.

A frame's names are therefore compared before and after each statement. One that has changed is given a marked copy of
its new value, which is refused if the builder is ever given it. Before a loop, the numbers that it may change are
marked too, to learn whether the loop used them first. Once the function is built, the plain values are put back.
"""

from collections.abc import Iterator
from enum import Enum, auto
from types import CodeType, FrameType, FunctionType
from typing import Any, Final, NamedTuple

from lowtide.builder.bytecode import Assignments, Bytecode, nested_code, read_bytecode
from lowtide.builder.marks import BlockMark, Mark, Marked, MarkedSequence, is_number, marked, marks_of, plain
from lowtide.builder.mistakes import Site, mistake, user_frame
from lowtide.builder.namespaces import Globals, Locals, Namespace, members
from lowtide.builder.unit import BasicBlock, Body
from lowtide.builder.values import FunctionValue, Reference, Value, Variable

_COUNTED_LOOPS: Final = ("for_range", "parallel_range")
_LOOPS: Final = ("while_", "for_each", *_COUNTED_LOOPS)
_TABLES: Final = ("switch", "case", "default")  # in which a list is more likely a record of the cases than data
_GENERATOR_FLAG: Final = 0x20  # `inspect.CO_GENERATOR`, whose module is slow to import
_ABSENT: Final = object()


class _Role(Enum):
    """How far the Python code is taken to be the program itself, rather than a generator of programs."""

    RECIPE = auto()  # the function that `function` decorates, and all that is written inside it
    HELPER = auto()  # a function that a recipe calls: its own flags may steer it, but must not reach the code
    GENERATOR = auto()  # the body of `define`, and a helper's objects: only what held a Value is watched


class _StaleValue(Marked, Value):
    """Stands for what a name was rebound to, and is refused as an operand."""

    __slots__ = ("_marks", "_plain")

    def __init__(self, model: Value, value: object, mark: Mark) -> None:
        for name, item in ("type", model.type), ("_unit", model._unit), ("_plain", value), ("_marks", {mark}):
            object.__setattr__(self, name, item)

    def __getattr__(self, name: str) -> Any:
        """Report a use. The slots for the operand and the block are unset, so reading them comes here."""
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(self._use(True), name)


class _Watched(NamedTuple):
    """A namespace, and what it held when a statement began."""

    namespace: Namespace
    role: _Role
    before: dict[Any, object]
    code: CodeType
    entry: int  # the offset that the code had reached
    store: int | None = None  # that of the assignment, for a namespace that is not the code's own names


class Watch:
    """Checks the Python code that builds one function. See Note [Python's assignments]."""

    def __init__(self, body: Body) -> None:
        self.body = body
        self._recipe: CodeType | None = None
        self._recipe_parts: set[int] = set()  # the ids of its code objects
        self._recipe_frame: FrameType | None = None
        self._bytecode: dict[int, tuple[CodeType, Bytecode]] = {}  # by id, since to hash code is to read all of it
        self._nonlocal_stores: dict[int, dict[str, Site]] = {}
        self._at_entry: tuple[FrameType, dict[Any, object]] | None = None  # the names, as a plain block was entered
        self._marked: list[tuple[Namespace, object, Mark]] = []

    def follow(self, recipe: CodeType) -> None:
        self._recipe, self._recipe_parts = recipe, set(map(id, nested_code(recipe)))
        self.body.on_assignment = self._note_assignment

    def check_condition(self, condition: object) -> None:
        """Refuse a recipe's condition or result that is Python's `is` or `in`, which a Value cannot answer."""
        if isinstance(condition, FunctionType):
            code, call = condition.__code__, None
        elif isinstance(condition, bool):
            frame = user_frame()
            code, call = frame.f_code, frame.f_lasti
        else:
            return
        if self.role(code) is not _Role.RECIPE or (test := self.bytecode(code).python_test(call)) is None:
            return
        names = self.bytecode(code).names_on_line(test)
        if call is None or any(isinstance(frame.f_locals.get(name), Value) for name in names):
            raise mistake(
                "Python answers `is` and `in` at once, not at run time: write `x == None`, or `b.any(x == 1, x == 2)`",
                (code, test),
            )

    def _note_assignment(self, variable: object) -> None:
        """After `t = x`, to set `x` changes `t` too, which Python's own `x = ...` would not."""
        frame = user_frame()
        if not isinstance(variable, Value) or self.role(frame.f_code) is not _Role.RECIPE:
            return
        holders = [name for name, value in frame.f_locals.items() if value is variable]
        if len(holders) < 2:
            return
        code, bytecode = frame.f_code, self.bytecode(frame.f_code)
        writer = next((name for name in bytecode.names_on_line(frame.f_lasti) if name in holders), None)
        if writer is None or writer in bytecode.copies:
            return
        for name in filter(bytecode.copies.__contains__, holders):
            cause = f"this makes `{name}` a second name for `{writer}`, which then changes: write `{writer}.get()`"
            mark = Mark(True, (cause, (code, bytecode.copies[name])))
            self.put(Locals(frame), name, _StaleValue(variable, variable, mark), mark)

    def statement(self, keyword: str, caller: FrameType | None) -> "Statement | None":
        """Start to watch one of the builder's statements, unless Lowtide itself is what entered it."""
        while caller is not None and _is_context_manager(caller):
            caller = caller.f_back
        if caller is None or caller.f_globals.get("__name__", "").startswith("lowtide."):
            return None
        return Statement(self, keyword, caller)

    def enter_block(self) -> None:
        frame = user_frame() if self._recipe is not None else None
        self._at_entry = (frame, Locals(frame).read()) if frame and self.role(frame.f_code) is _Role.RECIPE else None

    def leave_block(self) -> None:
        """A name that held a Value and was rebound in a plain block may be used only where that block has run."""
        if self._at_entry is None:
            return
        (frame, before), self._at_entry = self._at_entry, None
        names = Locals(frame)
        for name, new in names.read().items():
            old = plain(before.get(name))
            if isinstance(old, Value) and plain(new) is not old and _is_scalar(new := plain(new)):
                mark = BlockMark(self.body.block)
                stand_in = _StaleValue(new, new, mark) if isinstance(new, Value) else marked(new, frozenset([mark]))
                self.put(names, name, stand_in, mark)

    def close(self) -> None:
        """Put the plain values back."""
        for namespace, key, mark in self._marked:
            mark.is_active = False
            if isinstance(value := namespace.read().get(key), Marked):
                namespace.write(key, plain(value))
        self._marked, self._recipe_frame, self._at_entry, self.body.on_assignment = [], None, None, None

    def role(self, code: CodeType) -> _Role:
        if self._recipe is None:
            return _Role.GENERATOR
        return _Role.RECIPE if id(code) in self._recipe_parts else _Role.HELPER

    def bytecode(self, code: CodeType) -> Bytecode:
        if id(code) not in self._bytecode:
            self._bytecode[id(code)] = code, read_bytecode(code)
        return self._bytecode[id(code)][1]

    def recipe_frame(self, inner: FrameType) -> FrameType | None:
        frame: FrameType | None = self._recipe_frame or inner
        while frame is not None and frame.f_code is not self._recipe:
            frame = frame.f_back
        self._recipe_frame = frame
        return frame

    def nonlocal_stores(self, code: CodeType) -> dict[str, Site]:
        """The variables of a function that the functions inside it assign to, each with a place where one does."""
        if id(code) not in self._nonlocal_stores:
            self._nonlocal_stores[id(code)] = {
                name: (inner, offset)
                for inner in nested_code(code)[1:]
                if inner.co_freevars
                for name, offset in self.bytecode(inner).assignments().names.items()
                if name in inner.co_freevars
            }
        return self._nonlocal_stores[id(code)]

    def put(self, namespace: Namespace, key: object, value: object, mark: Mark) -> None:
        namespace.write(key, value)
        self._marked.append((namespace, key, mark))


def _is_context_manager(frame: FrameType) -> bool:
    """Whether a frame enters statements on behalf of its caller, in which their bodies then run."""
    code = frame.f_code
    if frame.f_globals.get("__name__") == "contextlib" or code.co_name == "__enter__":
        return True
    return bool(code.co_flags & _GENERATOR_FLAG)


class Statement:
    """One `with` statement of the builder's, from just before its start."""

    def __init__(self, watch: Watch, keyword: str, frame: FrameType) -> None:
        self._watch = watch
        self._keyword = keyword
        self._frame = frame
        self._entry = frame.f_lasti
        self._role = watch.role(frame.f_code)
        self._block_count = len(watch.body.blocks)
        self.first_block: BasicBlock | None = None  # of its body, which `else_` and `catch` do not make themselves
        self._watched = list(self._namespaces())
        names = self._watched[0].before if self._role is _Role.RECIPE and keyword not in _TABLES else {}
        self._lengths = {name: len(value) for name, value in names.items() if type(value) is list}
        self._probes: dict[tuple[Namespace, object], Mark] = {}
        if keyword in _LOOPS:
            for watched in self._watched:
                if watched.role is not _Role.GENERATOR:
                    self._mark_numbers(watched)

    def finish(self) -> None:
        if self._role is not _Role.GENERATOR:
            self._check_exit()
        for watched in self._watched:
            for key, new in watched.namespace.read().items():
                old = watched.before.get(key, _ABSENT)
                if new is old:
                    if watched is self._watched[0] and key in self._lengths:
                        self._check_growth(watched, key, new)
                    continue
                if old is not _ABSENT:
                    self._compare(watched, key, old, new)
                if self._is_copy_of_index(watched, key, new):
                    self._mark_stale(watched, key, new, new)

    def _check_growth(self, watched: _Watched, name: str, items: Any) -> None:
        added = items[self._lengths[name] :]
        if added and all(map(_is_scalar, added)) and (self._keyword in _LOOPS or not self._is_computed_inside(added)):
            cause = (
                f"Python adds to `{name}` once, while the function is built, and not when this `{self._keyword}` runs: "
                f"write `{name} = b.var(Array[T, n])` before it, and count its items in another `var`"
            )
            mark = Mark(True, (cause, (watched.code, watched.entry)))
            self._watch.put(watched.namespace, name, MarkedSequence(items, frozenset([mark])), mark)

    def _is_copy_of_index(self, watched: _Watched, key: object, value: object) -> bool:
        """Whether it is `last = i`, after which `last` would not be the last index, but the one that ended the loop."""
        if self._keyword not in _COUNTED_LOOPS or watched.role is _Role.GENERATOR or type(value) is not Value:
            return False
        header = self._watch.body.blocks[self._block_count]
        return value._block is header and key in self._watch.bytecode(watched.code).copies

    def _namespaces(self) -> Iterator[_Watched]:
        frame, role = self._frame, self._role

        def watched(namespace: Namespace, role: _Role, owner: FrameType, store: int | None = None) -> _Watched:
            return _Watched(namespace, role, namespace.read(), owner.f_code, owner.f_lasti, store)

        yield watched(Locals(frame), role, frame)
        if role is _Role.GENERATOR:
            return
        assignments = self._watch.bytecode(frame.f_code).assignments(self._entry)
        role_of_objects = role if role is _Role.RECIPE else _Role.GENERATOR
        if assignments.globals:
            yield watched(Globals(frame.f_globals, assignments.globals), role_of_objects, frame)
        for namespace, store in members(frame, assignments):
            yield watched(namespace, role_of_objects, frame, store)
        recipe = self._watch.recipe_frame(frame)
        if recipe is not None and recipe is not frame and recipe.f_code.co_cellvars:  # a callback may rebind them
            yield watched(Locals(recipe), _Role.RECIPE, recipe)

    def _assignments(self, watched: _Watched) -> Assignments:
        return self._watch.bytecode(watched.code).assignments(watched.entry)

    def _mark_numbers(self, watched: _Watched) -> None:
        """Mark the constants that a loop may change, to learn whether it uses them before it does so."""
        keys = list(watched.before)
        if watched.store is None:
            keys = [*self._assignments(watched).names, *self._watch.nonlocal_stores(watched.code)]
        for key in dict.fromkeys(keys):
            value = watched.before.get(key)
            if is_number(plain(value)) and self._can_mark(watched, value):
                mark = self._probes[watched.namespace, key] = Mark(watched.role is _Role.RECIPE)
                self._watch.put(watched.namespace, key, marked(plain(value), marks_of(value) | {mark}), mark)

    def _check_exit(self) -> None:
        code = self._frame.f_code
        early = self._watch.bytecode(code).early_exit(self._entry, self._frame.f_lasti)
        if early is not None and (self._role is _Role.RECIPE or not early.is_conditional):
            raise mistake(
                f"this leaves `{self._keyword}` while the function is being built, so what follows is never generated: "
                "write `b.ret(...)`, `b.break_()` or `b.continue_()`, or `set` a `var` and put the rest under `else_`",
                (code, early.offset),
            )

    def _compare(self, watched: _Watched, key: object, old: object, new: object) -> None:
        probe = self._probes.get((watched.namespace, key))
        if probe is not None:
            probe.is_active = False
        if not _is_data(plain(old), plain(new), watched.role):
            return
        if _is_same_constant(plain(old), plain(new)) and not any(mark.complaint for mark in marks_of(old)):
            if probe is not None:
                watched.namespace.write(key, marked(plain(new), marks_of(new) | marks_of(old)))
            return
        if (probe is not None and probe.was_used) or self._is_carried(watched, key, old):
            raise mistake(*self._complaint(watched, key))
        if not self._can_mark(watched, new):
            if watched.role is _Role.RECIPE:
                raise mistake(*self._complaint(watched, key))
        elif not self._is_computed_inside(new):  # if it is, it is refused wherever that may not have happened
            self._mark_stale(watched, key, old, new)

    def _mark_stale(self, watched: _Watched, key: object, old: object, new: object) -> None:
        mark = Mark(watched.role is _Role.RECIPE, self._complaint(watched, key))
        self._watch.put(watched.namespace, key, self._stale(old, plain(new), mark), mark)

    def _can_mark(self, watched: _Watched, value: object) -> bool:
        """Whether a marked copy would act as the value does. No copy of True `is True`."""
        if not watched.namespace.can_hold_marks:
            return False
        return type(value) is not bool or not self._watch.bytecode(watched.code).tests_flags_by_identity

    def _is_computed_inside(self, value: object) -> bool:
        if type(value) is list:
            return bool(value) and all(map(self._is_computed_inside, value))
        if not isinstance(value, Value) or isinstance(value, Marked):
            return False
        home = (value.address if isinstance(value, Reference) else value)._block
        return home is not None and (home is self.first_block or home.serial >= self._block_count)

    def _is_carried(self, watched: _Watched, key: object, old: object) -> bool:
        """Whether a loop used the Value that a name held before it, and so seems to use the new one next time."""
        if self._keyword not in _LOOPS or watched.role is _Role.GENERATOR:
            return False
        if not isinstance(old, Value) or isinstance(old, Marked):
            return False
        if watched.store is None and self._assignments(watched).is_stored_first.get(str(key)):
            return False
        blocks = self._watch.body.blocks[self._block_count :]
        return any(old._operand in instruction.operands for block in blocks for instruction in block.instructions)

    def _stale(self, old: object, new: object, mark: Mark) -> object:
        """What a name is to hold in place of its new value."""
        if isinstance(new, Value):
            return new if new is not old and self._is_computed_inside(new) else _StaleValue(new, new, mark)
        if type(new) is tuple and type(old) is tuple and len(old) == len(new):
            pairs = zip(old, new, strict=True)
            return tuple(y if x is y else self._stale(x, plain(y), mark) for x, y in pairs)
        if type(new) in (list, bytes):
            return MarkedSequence(new, frozenset([mark]))
        if isinstance(old, Value) and not _is_constant(new):
            return _StaleValue(old, new, mark)
        return marked(new, frozenset([mark]))

    def _complaint(self, watched: _Watched, key: object) -> tuple[str, Site]:
        name = watched.namespace.spell(key)
        cause = (
            f"Python assigns to `{name}` once, while the function is built, and not when this `{self._keyword}` runs: "
            f"write `{name} = b.var(...)` before it, and change it with `{name}.set(...)` or `{name} += ...`"
        )
        offset = watched.store or self._assignments(watched).names.get(name, watched.entry)
        return cause, self._watch.nonlocal_stores(watched.code).get(name, (watched.code, offset))


def _is_data(old: object, new: object, role: _Role) -> bool:
    """Whether an assignment looks like one that the generated code was meant to make."""
    if isinstance(old, Value) and (isinstance(new, Value) or is_number(new)):
        return True
    if role is _Role.HELPER:
        return is_number(old) and (isinstance(new, Value) or is_number(new))
    if role is _Role.GENERATOR or (old is None and isinstance(new, FunctionValue)):  # which is declared on first use
        return False
    if type(old) is list and type(new) is list:
        return all(map(_is_scalar, old + new)) and bool(old or new)
    return all(
        each is None or isinstance(each, Value) or type(each) is tuple or _is_constant(each) for each in (old, new)
    )


def _is_constant(value: object) -> bool:
    return is_number(value) or type(value) in (str, bytes)


def _is_scalar(value: object) -> bool:
    """Whether it is a number or a Value. A variable or a function is more likely part of a generator's own tables."""
    return is_number(plain(value)) or (isinstance(value, Value) and not isinstance(value, (Variable, FunctionValue)))


def _is_same_constant(old: object, new: object) -> bool:
    return old is new or (type(old) is type(new) and _is_constant(old) and bool(old == new))
