"""Check the Python constants that name a part of a value: a field, an item of a tuple, a lane, or an element."""

from lowtide.builder import types
from lowtide.builder.mistakes import mistake
from lowtide.builder.types import Compound, FixedArray, Span, Type, Vector


def field_of(type_: Type, name: str) -> types.Field:
    if not isinstance(type_, Compound):
        hint = ": only a `var` can be set" if name == "set" else ""
        raise mistake(f"{type_} has no field '{name}'{hint}")
    if name not in type_._fields:
        raise mistake(f"{type_} has no field '{name}', only {', '.join(type_._fields)}")
    return type_._fields[name]


def field_name(type_: Type, key: object) -> object:
    """Turn the position of a tuple's item into its field's name. Any other key is given back as it is."""
    if not isinstance(type_, types.Tuple) or isinstance(key, str):
        return key
    if not isinstance(key, int) or not -len(type_.items) <= key < len(type_.items):
        raise mistake(f"the index of {type_} must be a Python int that is less than {len(type_.items)}")
    return str(key % len(type_.items))


def lane_index(type_: Vector, key: object) -> int:
    if not isinstance(key, int) or not 0 <= key < type_.length:
        raise mistake(f"a lane of {type_} is chosen by a Python int from 0 to {type_.length - 1}, not {key!r:.40}")
    return int(key)


def check_element(type_: Span | FixedArray, key: object) -> None:
    """Refuse a key that can name no element of an array."""
    if isinstance(key, int) and (key < 0 or (isinstance(type_, FixedArray) and key >= type_.length)):
        raise mistake(f"the index {key} is outside {type_}")
    if isinstance(key, slice):
        raise mistake(f"{type_} has no slices: convert it with `.to(NDArray[{type_.element}, 1, 'C'])`")
