"""What a closure holds, and the code that it needs.

Some thunks need none of their own. The runtime has code for one that applies a variable to others, and for one
that selects a field; and the collector does the latter's work when it can, which lets the rest of the record go.
"""

from typing import Final

from lowtide.frontends.cmm.expressions import WORD_SIZE
from lowtide.frontends.stg import syntax as s
from lowtide.frontends.stg.environment import Element, Environment, Form
from lowtide.frontends.stg.layout import Layout, field_reps
from lowtide.frontends.stg.syntax import Lambda, Rep, Variable

LAST_SELECTED_FIELD: Final = 15
LONGEST_APPLICATION: Final = 7


class Closure:
    """A closure whose code is still to be generated. `captured` is as the code that makes it saw it."""

    __slots__ = ("captured", "code", "form", "info", "variable")

    def __init__(self, variable: Variable, code: Lambda, info: str, form: Form) -> None:
        self.variable = variable
        self.code = code
        self.info = info
        self.form = form
        self.captured: dict[Variable, list[Element]] = {}

    @property
    def is_static(self) -> bool:
        return bool(self.variable.symbol)

    def payload(self) -> list[Element]:
        """The values that the closure stores, without repeats, though several variables may have one value."""
        elements = [element for elements in self.captured.values() for element in elements if not element.is_stable]
        return list({element.location: element for element in elements}.values())

    def layout(self) -> Layout:
        return Layout([element.rep for element in self.payload()], is_thunk=not self.code.parameters)


def standard_thunk(code: Lambda, environment: Environment) -> tuple[str, list[Element]] | None:
    """The runtime's own info table for a thunk, with its payload, if the runtime has one."""
    body = code.body
    if code.parameters or not code.updatable:
        return None
    if isinstance(body, s.Apply) and len(body.arguments) < LONGEST_APPLICATION:
        atoms = [body.function, *body.arguments]
        if all(s.shape_of(atom) == (Rep.LIFTED,) for atom in atoms):
            payload = environment.find_all(atoms)
            if not payload[0].form.arity and not any(element.is_stable for element in payload):
                return f"stg_ap_{len(payload)}_upd_info", payload
    elif isinstance(body, s.Case) and (record := _bare_variable(body.scrutinee)) and len(body.alternatives) == 1:
        position = _selected_word(body.alternatives[0])
        if position is not None and position <= LAST_SELECTED_FIELD:
            return f"stg_sel_{position}_upd_info", environment.find(record)
    return None


def _bare_variable(expression: s.Expression) -> Variable | None:
    if isinstance(expression, s.Apply) and not expression.arguments and expression.function.shape == (Rep.LIFTED,):
        return expression.function
    return None


def _selected_word(alternative: s.Alternative) -> int | None:
    selected, constructor = _bare_variable(alternative.body), alternative.pattern
    if selected is None or selected not in alternative.fields or not isinstance(constructor, s.Constructor):
        return None
    position = sum(len(field.shape) for field in alternative.fields[: alternative.fields.index(selected)])
    return Layout(field_reps(constructor)).offsets[position] // WORD_SIZE - 1
