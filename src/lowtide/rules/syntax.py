"""Parse the text of a rule table."""


class Term:
    """An S-expression: `name@(head.flag:suffix arguments...)`, or an atom if `is_call` is false."""

    __slots__ = (
        "arguments",
        "flag",
        "head",
        "is_call",
        "is_computed",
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
        self.number = int(word, 0) if word.lstrip("-")[:1].isdigit() else None
        self.slot = -1  # where a match binds the name that this atom is
        self.suffix_slot = -1  # the same for its suffix
        self.is_computed = False  # whether it is a number, or a call that gives one
        self.is_constant = False  # whether the pattern binds it with `const`

    def walk(self) -> list["Term"]:
        """This and all the terms within it, each before its arguments."""
        terms = [self]
        for argument in self.arguments:
            terms += argument.walk()
        return terms


def expand_groups(table: str) -> list[str]:
    """The table's rules, one a string."""
    rules = []
    for raw in table.splitlines():
        line = " ".join(raw.partition("#")[0].split())
        parts = line.replace("}", "{").split("{")
        if len(parts) > 1:
            for choice in zip(*map(str.split, parts[1::2]), strict=True):
                parts[1::2] = choice
                rules.append("".join(parts))
        elif line:
            rules.append(line)
    return rules


def parse(text: str) -> Term:
    stack: list[list[Term]] = [[]]
    heads: list[str] = []
    for word in text.replace("(", " (").replace("@ (", "@(").replace(")", " ) ").split():
        if "(" in word:
            heads.append(word)
            stack.append([])
        elif word == ")":
            name, _, head = heads.pop().partition("(")
            arguments = stack.pop()
            stack[-1].append(Term(head, arguments, True, name.removesuffix("@")))
        else:
            stack[-1].append(Term(word, [], False))
    [[term]] = stack
    return term
