"""Refuse Python's own statements where they seem to be part of the generated code's control flow.

Note [Python's assignments]
The body of `with b.if_(...)` runs once, so a name that it rebinds keeps its new value whatever the condition, and a
name that a loop rebinds never carries a value to the next turn. A code generator relies on just that for its own
counters and flags. So rebinding is no mistake until generated code depends on the result.

A frame's names are therefore compared before and after each statement. One that has changed is given a marked copy of
its new value, which is refused if the builder is ever given it. Before a loop, the numbers that it may change are
marked too, to learn whether the loop used them first. Once the function is built, the plain values are put back.
No copy can report an `is`, so a name that is now None or an enum's member, say, is refused if the code reads it next.
`containers.py` does the same for what is changed in place, and `block_rebinding.py` for plain blocks.
"""

from collections.abc import Iterator
from enum import Enum, auto
from functools import partial
from numbers import Number
from types import BuiltinFunctionType, CodeType, FrameType, FunctionType, MethodType, SimpleNamespace
from typing import Any, Final, NamedTuple

from lowtide.builder.block_rebinding import BlockWatch
from lowtide.builder.bytecode import Assignments, Bytecode, nested_code, read_bytecode
from lowtide.builder.containers import Change, Snapshot, is_constant, is_same, is_scalar
from lowtide.builder.marks import (
    BlockMark,
    Mark,
    Marked,
    MarkedMapping,
    MarkedObject,
    RecipeMark,
    is_number,
    marked,
    marks_of,
    plain,
)
from lowtide.builder.mistakes import Site, mistake, user_frame
from lowtide.builder.namespaces import Globals, Locals, Namespace, arrays, holders, members, numbers, resolve
from lowtide.builder.stale_values import StaleValue
from lowtide.builder.types import Float, Integer, is_address
from lowtide.builder.unit import BasicBlock, Body
from lowtide.builder.values import FunctionValue, Reference, Value

_COUNTED_LOOPS: Final = ("for_range", "parallel_range")
_LOOPS: Final = ("while_", "for_each", *_COUNTED_LOOPS)
_TABLES: Final = ("switch", "case", "default")  # in which a list is more likely a record of the cases than data
_PYTHONS_TEST: Final = (
    "Python answers `is` and `in` at once, not at run time: write `x == None`, or `b.any(x == 1, x == 2)`"
)
_GENERATOR_FLAG: Final = 0x20  # `inspect.CO_GENERATOR`, whose module is slow to import
_ABSENT: Final = object()
_FUNCTIONS: Final = (FunctionType, BuiltinFunctionType, MethodType, partial)


class _Role(Enum):
    """How far the Python code is taken to be the program itself, rather than a generator of programs."""

    RECIPE = auto()  # the function that `function` decorates, and all that is written inside it
    HELPER = auto()  # a function that a recipe calls: its own flags may steer it, but must not reach the code
    GENERATOR = auto()  # the body of `define`, and a helper's objects: only what held a Value is watched


class _Watched(NamedTuple):
    """A namespace, and what it held when a statement began."""

    namespace: Namespace
    role: _Role
    before: dict[Any, object]
    frame: FrameType
    code: CodeType
    entry: int  # the offset that the code had reached
    store: int | None = None  # that of the assignment, for a namespace that is not the code's own names


class Watch:
    """Checks the Python code that builds one function. See Note [Python's assignments]."""

    def __init__(self, body: Body) -> None:
        self.body = body
        self._recipe: CodeType | None = None
        self.recipe_parts: set[int] = set()  # the ids of its code objects
        self._recipe_frame: FrameType | None = None
        self._bytecode: dict[int, tuple[CodeType, Bytecode]] = {}  # by id, since to hash code is to read all of it
        self._nonlocal_stores: dict[int, dict[str, Site]] = {}
        self._blocks = BlockWatch(body, self.put)
        self._marked: list[tuple[Namespace, object, Mark]] = []

    def follow(self, recipe: CodeType) -> None:
        self._recipe, self.recipe_parts = recipe, set(map(id, nested_code(recipe)))
        self.body.on_assignment, self.body.on_hash = self._note_assignment, self._note_hash
        names = recipe.co_varnames[1 : recipe.co_argcount]
        pointers = [
            name for name, type_ in zip(names, self.body.signature.parameters, strict=False) if is_address(type_)
        ]
        for name, offset in self.bytecode(recipe).tested_for_none.items() if pointers else ():
            if name in pointers and name not in self.bytecode(recipe).assignments().names:
                raise mistake(_PYTHONS_TEST, (recipe, offset))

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
            raise mistake(_PYTHONS_TEST, (code, test))

    def check_printed(self) -> None:
        """To format a marked number is no use of it, unless the text goes straight to `print`."""
        frame = user_frame()
        if self._marked and self.role(frame.f_code) is _Role.RECIPE:
            names = frame.f_locals
            for name in self.bytecode(frame.f_code).names_on_line(frame.f_lasti):
                if isinstance(value := names.get(name), Marked):
                    value._use(True)

    def _note_hash(self, value: object, frame: FrameType) -> None:
        """Refuse a recipe's look-up of a Value in a dict or a set of numbers, which could only fail."""
        if type(value) is not Value or not isinstance(value.type, (Integer, Float)):
            return
        if self.role(frame.f_code) is not _Role.RECIPE:
            return
        paths, has_literal = self.bytecode(frame.f_code).look_up(frame.f_lasti)
        tables = [x for path in paths if isinstance(x := resolve(path, frame), (dict, set, frozenset))]
        if has_literal or (tables and all(table and all(map(is_number, table)) for table in tables)):
            raise mistake(
                "Python looks this value up at once, not at run time: write `b.switch(x)`, or `b.any(x == 1, x == 2)`"
            )

    def _note_assignment(self, variable: object) -> None:
        """After `t = x`, to set `x` changes `t` too, which Python's own `x = ...` would not."""
        frame = user_frame()
        if not isinstance(variable, Value) or self.role(frame.f_code) is not _Role.RECIPE:
            return
        names = []
        for name, value in frame.f_locals.items():
            names += [name] if value is variable else []
            if type(value) is list and len(value) > 1 and value[0] is variable and value[1] is variable:
                raise mistake(f"the items of `{name}` are all one variable: write `[b.var(...) for _ in range(n)]`")
        if len(names) < 2:
            return
        code, bytecode = frame.f_code, self.bytecode(frame.f_code)
        if len(chain := [name for name in names if name in bytecode.chained]) > 1:
            cause = f"this makes one variable with two names: write `{chain[0]}, {chain[1]} = b.var(...), b.var(...)`"
            raise mistake(cause, (code, bytecode.chained[chain[0]]))
        writer = next((name for name in bytecode.names_on_line(frame.f_lasti) if name in names), None)
        if writer is None or writer in bytecode.copies:
            return
        for name in filter(bytecode.copies.__contains__, names):
            cause = f"this makes `{name}` a second name for `{writer}`, which then changes: write `{writer}.get()`"
            mark = Mark(True, (cause, (code, bytecode.copies[name])))
            self.put(Locals(frame), name, StaleValue(variable, variable, mark), mark)

    def statement(self, keyword: str, caller: FrameType | None) -> "Statement | None":
        """Start to watch one of the builder's statements, unless Lowtide itself is what entered it."""
        while caller is not None and _is_context_manager(caller):
            caller = caller.f_back
        if caller is None or caller.f_globals.get("__name__", "").startswith("lowtide."):
            return None
        return Statement(self, keyword, caller)

    def enter_block(self) -> None:
        frame = user_frame() if self._recipe is not None else None
        if frame and self.role(frame.f_code) is _Role.RECIPE:
            self._blocks.enter(frame, self.bytecode(frame.f_code), frame.f_code is self._recipe)
        else:
            self._blocks.forget()

    def leave_block(self) -> None:
        self._blocks.leave()

    def finish(self) -> None:
        """Make the checks that need the whole function."""
        self._blocks.check_loops()

    def close(self) -> None:
        """Put the plain values back."""
        for namespace, key, mark in self._marked:
            mark.is_active = False
            if isinstance(value := namespace.read().get(key), Marked):
                namespace.write(key, plain(value))
        self._marked, self._recipe_frame, self._blocks = [], None, BlockWatch(self.body, self.put)
        self.body.on_assignment = self.body.on_hash = None

    def role(self, code: CodeType) -> _Role:
        if self._recipe is None:
            return _Role.GENERATOR
        return _Role.RECIPE if id(code) in self.recipe_parts else _Role.HELPER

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

    def inner_changes(self, code: CodeType) -> list[Assignments]:
        """What each function that is written inside another does, if it can see that one's variables."""
        return [self.bytecode(inner).assignments() for inner in nested_code(code)[1:] if inner.co_freevars]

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
        self._snapshots = [] if keyword in _TABLES else list(self._containers())
        self._counters = [(each, each.read()) for each in self._numbers_of_objects()]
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
                    continue
                if old is not _ABSENT:
                    self._compare(watched, key, old, new)
                if self._is_copy_of_index(watched, key, new):
                    self._mark_stale(watched, key, new, new)
        for namespace, before in self._counters:
            for key, new in namespace.read().items():
                if is_number(new) and not is_same(before[key], new):
                    complaint = self._complaint(self._watched[0]._replace(namespace=namespace), key)
                    mark = RecipeMark(complaint, self._watch.recipe_parts)
                    self._watch.put(namespace, key, marked(new, frozenset([mark])), mark)
        for watched, snapshot in self._snapshots:
            is_in_place = plain(snapshot.namespace.read().get(snapshot.key)) is snapshot.container
            if is_in_place and (change := snapshot.change()) is not None:
                self._judge_change(watched, snapshot, change)

    def _numbers_of_objects(self) -> Iterator[Namespace]:
        """The attributes that a recipe goes on to read, of objects whose methods it may call in this statement."""
        if self._role is _Role.RECIPE:
            bytecode = self._watch.bytecode(self._frame.f_code)
            mentioned = bytecode.assignments(self._entry).mentioned
            yield from numbers(self._frame, [x for x in bytecode.attributes_after(self._entry) if x[0] in mentioned])

    def _changers(self, watched: _Watched) -> list[Assignments]:
        """The recipe's own code that may run inside this statement."""
        inner = self._watch.inner_changes(watched.code) if watched.code.co_cellvars else []
        return [self._assignments(watched), *inner] if watched.frame is self._frame else inner

    def _containers(self) -> Iterator[tuple[_Watched, Snapshot]]:
        """The lists of a recipe, and whatever else its own code may change in place."""
        for watched in self._watched:
            if watched.role is _Role.RECIPE and isinstance(watched.namespace, Locals):
                paths = [path for each in self._changers(watched) for path in each.changed]
                if watched.frame is self._frame:
                    paths += [(name,) for name, value in watched.before.items() if type(value) is list]
                for namespace, key, value in holders(watched.frame, paths):
                    if Snapshot.can_take(value):
                        yield watched, Snapshot(namespace, key, value)

    def _judge_change(self, watched: _Watched, snapshot: Snapshot, change: Change) -> None:
        container, key, changers = snapshot.container, snapshot.key, self._changers(watched)
        is_loop, is_inside = self._keyword in _LOOPS, self._is_computed_inside(change.added)
        is_memo = isinstance(container, (set, dict)) and any(key in each.consulted for each in changers)
        if is_memo and not change.removed and not any(isinstance(each, Value) for each in change.added):
            return
        if change.removed and not (changers and self._watch.recipe_frame(self._frame) is self._frame):
            return  # a function that consumes its input may be a recursive code generator
        if is_inside and change.keys is not None:
            return
        name = snapshot.namespace.spell(key)
        cause = (
            f"Python changes `{name}` once, while the function is built, and not when this `{self._keyword}` runs: "
            f"write `{name} = b.var(Array[T, n])` before it, and count its items in another `var`"
        )
        site = watched.code, watched.entry
        if is_loop and change.keys is None and (change.removed or any(key in each.read for each in changers[:1])):
            raise mistake(cause, site)
        mark = (
            BlockMark(self.first_block) if is_inside and not is_loop and self.first_block else Mark(True, (cause, site))
        )
        marks = marks_of(snapshot.namespace.read()[key]) | {mark}
        stand_in = (
            MarkedObject(container, marks) if change.keys is None else MarkedMapping(container, marks, change.keys)
        )
        self._watch.put(snapshot.namespace, key, stand_in, mark)

    def _is_copy_of_index(self, watched: _Watched, key: object, value: object) -> bool:
        """Whether it is `last = i`, after which `last` would not be the last index, but the one that ended the loop."""
        if self._keyword not in _COUNTED_LOOPS or watched.role is _Role.GENERATOR or type(value) is not Value:
            return False
        header = self._watch.body.blocks[self._block_count]
        return value._block is header and key in self._watch.bytecode(watched.code).copies

    def _namespaces(self) -> Iterator[_Watched]:
        frame, role = self._frame, self._role

        def watched(namespace: Namespace, role: _Role, owner: FrameType, store: int | None = None) -> _Watched:
            return _Watched(namespace, role, namespace.read(), owner, owner.f_code, owner.f_lasti, store)

        yield watched(Locals(frame), role, frame)
        if role is _Role.GENERATOR:
            return
        assignments = self._watch.bytecode(frame.f_code).assignments(self._entry)
        role_of_objects = role if role is _Role.RECIPE else _Role.GENERATOR
        if assignments.globals:
            yield watched(Globals(frame.f_globals, assignments.globals), role_of_objects, frame)
        for namespace, store in members(frame, assignments):
            yield watched(namespace, role_of_objects, frame, store)
        for namespace in arrays(frame, assignments.changed if role is _Role.RECIPE else ()):
            yield watched(namespace, role, frame, self._entry)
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
            is_text = type(plain(value)) is str and watched.role is _Role.RECIPE
            if (is_text or is_number(plain(value))) and self._can_mark(watched, value):
                mark = self._probes[watched.namespace, key] = Mark(watched.role is _Role.RECIPE)
                self._watch.put(watched.namespace, key, marked(plain(value), marks_of(value) | {mark}), mark)

    def _check_exit(self) -> None:
        code = self._frame.f_code
        for each in self._watch.bytecode(code).uncalled:
            raise mistake(f"this does nothing without its parentheses: write `b.{each.argval}()`", (code, each.offset))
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
        if is_same(plain(old), plain(new)) and not any(mark.complaint for mark in marks_of(old)):
            if probe is not None:
                watched.namespace.write(key, marked(plain(new), marks_of(new) | marks_of(old)))
            return
        if (probe is not None and probe.was_used) or self._is_carried(watched, key, old):
            raise mistake(*self._complaint(watched, key))
        if not self._can_mark(watched, new):
            if watched.role is _Role.RECIPE:
                raise mistake(*self._complaint(watched, key))
        elif not self._is_computed_inside(new):  # if it is, it is refused wherever that may not have happened
            if watched.role is _Role.RECIPE and self._is_read_unseen(watched, key, plain(old), plain(new)):
                raise mistake(*self._complaint(watched, key))
            self._mark_stale(watched, key, old, new)

    def _is_read_unseen(self, watched: _Watched, key: object, old: object, new: object) -> bool:
        """Whether the recipe reads what a name was rebound to, perhaps in a way that no marked copy could report."""
        if watched.store is not None:
            return isinstance(new, Enum)
        bytecode, name = self._watch.bytecode(watched.code), str(key)
        is_probed = old is None or is_number(old) or isinstance(old, (str, Value))
        if self._keyword in _LOOPS and not is_probed and self._assignments(watched).is_stored_first.get(name) is False:
            return True
        is_letter = type(new) is str and "ord" in watched.code.co_names
        is_unseen = is_letter or old is None or new is None or isinstance(new, Enum)
        return is_unseen and bytecode.is_read_next(name, watched.frame.f_lasti)

    def _mark_stale(self, watched: _Watched, key: object, old: object, new: object) -> None:
        mark = Mark(watched.role is _Role.RECIPE, self._complaint(watched, key))
        self._watch.put(watched.namespace, key, self._stale(old, plain(new), mark), mark)

    def _can_mark(self, watched: _Watched, value: object) -> bool:
        """Whether a marked copy would act as the value does. No copy of True `is True`."""
        if not watched.namespace.can_hold_marks:
            return False
        return type(value) is not bool or not self._watch.bytecode(watched.code).tests_flags_by_identity

    def _is_computed_inside(self, value: object) -> bool:
        if type(value) is list or type(value) is dict:
            return bool(value) and all(map(self._is_computed_inside, value.values() if type(value) is dict else value))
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
            return new if new is not old and self._is_computed_inside(new) else StaleValue(new, new, mark)
        if type(new) is tuple and type(old) is tuple and len(old) == len(new) and any(map(is_scalar, new)):
            pairs = zip(old, new, strict=True)
            return tuple(y if x is y else self._stale(x, plain(y), mark) for x, y in pairs)
        if not isinstance(old, Value) and new is not None and not is_number(new) and type(new) is not str:
            return MarkedObject(new, frozenset([mark]))
        if isinstance(old, Value) and not is_constant(new):
            return StaleValue(old, new, mark)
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
        return all(map(is_scalar, old + new)) and bool(old or new)
    return all(each is None or isinstance(each, Value) or type(each) is tuple or _is_datum(each) for each in (old, new))


def _is_datum(value: Any) -> bool:
    """Whether it is a constant, a function, or a flat collection of scalars, and so no part of a tree or a table."""
    if is_constant(value) or isinstance(value, (Enum, Number, range, bytearray, *_FUNCTIONS)):
        return True
    if isinstance(value, SimpleNamespace) or hasattr(type(value), "__dataclass_fields__"):
        value = getattr(value, "__dict__", None)
    if isinstance(value, (dict, set, frozenset, tuple)):
        return all(map(is_scalar, value.values() if isinstance(value, dict) else value))
    return hasattr(type(value), "__array_interface__")
