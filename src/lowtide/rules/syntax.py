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


def roots_of(line: str) -> list[str]:
    """The operations that the rules of one line of a table are for. A comment has none."""
    line = line.lstrip()
    if not line or line[0] == "#":
        return []
    heads = line[2 : line.index("}")].split() if line[1] == "{" else [line[1:].partition(" ")[0]]
    return list(dict.fromkeys(map(bare_name, heads)))


def bare_name(head: str) -> str:
    return head.partition(":")[0].partition(".")[0].rstrip(")")


def expand_groups(line: str) -> list[str]:
    """The rules that a line stands for."""
    parts = " ".join(line.partition("#")[0].split()).replace("}", "{").split("{")
    rules = []
    for choice in zip(*map(str.split, parts[1::2]), strict=True):
        parts[1::2] = choice
        rules.append("".join(parts))
    return rules or parts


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
