"""Parse the text of a rule table."""

import re
from typing import Final

_GROUP: Final = re.compile(r"\{([^}]*)\}")
_NUMBER: Final = re.compile(r"-?(?:0x[0-9a-fA-F]+|[0-9]+)")


class Term:
    """An S-expression: `name@(head.flag:suffix arguments...)`, or an atom if `is_call` is false."""

    __slots__ = (
        "arguments",
        "flag",
        "head",
        "is_call",
        "is_constant",
        "name",
        "number",
        "slot",
        "suffix",
        "suffix_slot",
    )

    def __init__(self, word: str, arguments: list["Term"], is_call: bool, name: str = "") -> None:
        head, _, self.suffix = word.partition(":")
        self.head, _, self.flag = head.partition(".")
        self.arguments = arguments
        self.is_call = is_call
        self.name = name
        self.number = int(word, 0) if _NUMBER.fullmatch(word) else None
        self.slot = -1  # where a match binds the name that this atom is
        self.suffix_slot = -1  # the same for its suffix
        self.is_constant = False  # whether the pattern binds it with `const`

    def walk(self) -> list["Term"]:
        return [self, *(term for argument in self.arguments for term in argument.walk())]


def expand_groups(table: str) -> list[str]:
    """The table's rules, one a string."""
    rules = []
    for raw in table.splitlines():
        line = " ".join(raw.partition("#")[0].split())
        groups = [group.split() for group in _GROUP.findall(line)]
        template = _GROUP.sub("{}", line)
        if line:
            rules += [template.format(*choice) for choice in zip(*groups, strict=True)] if groups else [line]
    return rules


def parse(text: str) -> Term:
    stack: list[list[Term]] = [[]]
    heads: list[tuple[str, str]] = []
    for name, head, closer, atom in re.findall(r"(?:(\w+)@)?\(([^\s()]+)|(\))|([^\s()]+)", text):
        if head:
            heads.append((name, head))
            stack.append([])
        elif closer:
            name, head = heads.pop()
            arguments = stack.pop()
            stack[-1].append(Term(head, arguments, True, name))
        else:
            stack[-1].append(Term(atom, [], False))
    [[term]] = stack
    return term
