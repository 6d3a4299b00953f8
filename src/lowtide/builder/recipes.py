"""Read the Python function that a module's `function` decorates."""

from collections.abc import Callable, Mapping
from typing import Any

from lowtide.builder.mistakes import mistake
from lowtide.builder.types import Type, check_type

Recipe = Callable[..., object]


def read_recipe(recipe: Recipe, local_names: Mapping[str, Any]) -> tuple[tuple[str, ...], dict[str, Any]]:
    """Give a recipe's parameter names and annotations. An annotation that is a string may use `local_names`."""
    import inspect  # which is slow, and which the first call of a compiled function would otherwise pay for

    if not inspect.isfunction(recipe):
        raise mistake(f"`function` decorates a Python function, not {recipe!r}: give a name as `name=`")
    code = recipe.__code__
    if code.co_kwonlyargcount or code.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS):
        raise mistake(f"'{recipe.__name__}' may have only plain parameters: for a computed list, use `declare`")
    if recipe.__defaults__:
        first = code.co_varnames[code.co_argcount - len(recipe.__defaults__)]
        raise mistake(f"the parameter '{first}' cannot have a default, since a compiled function takes every argument")
    try:
        annotations = inspect.get_annotations(recipe, locals=dict(local_names), eval_str=True)
    except NameError as error:
        raise mistake(f"in an annotation of '{recipe.__name__}', {error}") from None
    return code.co_varnames[: code.co_argcount], annotations


def recipe_types(recipe: Recipe, local_names: Mapping[str, Any]) -> tuple[list[Type], Any]:
    """Give the types of a recipe's parameters after the builder, and the annotation of its result, or None."""
    parameters, annotations = read_recipe(recipe, local_names)
    if not parameters or isinstance(annotations.get(parameters[0]), Type):
        raise mistake(f"the first parameter of '{recipe.__name__}' must be for the builder")
    for each in parameters[1:]:
        if each not in annotations:
            raise mistake(f"the parameter '{each}' needs an annotation: one of Lowtide's types, such as i64 or f64")
    wanted = [check_type(annotations[each], f"the annotation of '{each}'") for each in parameters[1:]]
    return wanted, annotations.get("return")
