"""Reef's parser: text in, a tree out. Patterns and types are parsed as expressions."""

import re
from dataclasses import dataclass

TOKEN = re.compile(r'#.*|"[^"]*"|\w+|[<>=!]=|[-=]>|::|\S')
STARTS_ATOM = re.compile(r'(?!(type|let|in|fun|if|then|else|match|with|end)$)[\w"(\[]')
COMPARISONS = {"==", "!=", "<", "<=", ">", ">="}
PRECEDENCE = [{"=>"}, COMPARISONS, {"::", "^"}, {"+", "-"}, {"*", "/", "%"}]
TO_THE_RIGHT = {"=>", "::", "^"}


class ReefError(Exception):
    """Its arguments are a line and a cause."""


@dataclass
class Node:
    kind: str  # a keyword, an operator, "constant", "name", "binder", "constructor", "call", "list" or "tuple"
    line: int
    parts: tuple
    type: object = None  # which the checker fills in


def pattern(node: Node, kinds=("name", "constant", "constructor", "call", "::", "list", "tuple")) -> Node:
    """The same expression, with names that bind."""
    if node.kind not in kinds:
        raise ReefError(node.line, "this cannot be bound")
    parts = tuple(pattern(x) if isinstance(x, Node) else x for x in node.parts)
    return Node("binder" if node.kind == "name" else node.kind, node.line, parts)


class Parser:
    def __init__(self, text: str) -> None:
        tokens = [(t, n) for n, line in enumerate(text.split("\n"), 1) for t in TOKEN.findall(line) if t[0] != "#"]
        self.tokens = [("", tokens[-1][1] if tokens else 1), *reversed(tokens)]

    def peek(self) -> str:
        return self.tokens[-1][0]

    def accept(self, token: str) -> bool:
        return self.peek() == token and bool(self.tokens.pop())

    def after(self, token: str, read=lambda: None):
        if not self.accept(token):
            raise ReefError(self.tokens[-1][1], f"expected '{token}', not '{self.peek()}'")
        return read()

    def separated(self, read, separator: str) -> tuple:
        items = [read()]
        while self.accept(separator):
            items.append(read())
        return tuple(items)

    def program(self) -> Node:
        """Each declaration holds the rest of the program, as a `let` holds its body."""
        line = self.tokens[-1][1]
        if self.accept("type"):
            head, _ = self.call(), self.after("=")
            return Node("type", line, (head, self.separated(self.call, "|"), self.program()))
        if self.peek():
            return Node("let", line, (*self.after("let", self.binding), self.program()))
        return Node("constant", line, (None,))

    def binding(self) -> tuple[Node, Node]:
        """`f x y = e` is `f = fun x y -> e`."""
        (name, *parameters), value = self.names(), self.after("=", self.sequence)
        return name, Node("fun", name.line, (parameters, value)) if parameters else value

    def names(self) -> list[Node]:
        return [pattern(atom, ["name"]) for atom in self.atoms()]

    def sequence(self) -> Node:
        steps = self.separated(self.expression, ";")
        return Node(";", steps[0].line, steps) if steps[1:] else steps[0]

    def expression(self) -> Node:
        line, expression = self.tokens[-1][1], self.expression
        if self.accept("let"):
            return Node("let", line, (*self.binding(), self.after("in", self.sequence)))
        if self.accept("fun"):
            return Node("fun", line, (self.names(), self.after("->", expression)))
        if self.accept("if"):
            return Node("if", line, (expression(), self.after("then", expression), self.after("else", expression)))
        if not self.accept("match"):
            return self.operation()
        subject, _ = expression(), self.after("with", lambda: self.accept("|"))
        cases = self.separated(lambda: (pattern(self.operation()), self.after("->", self.sequence)), "|")
        return self.after("end", lambda: Node("match", line, (subject, cases)))

    def operation(self, level: int = 0) -> Node:
        if level == len(PRECEDENCE):
            return self.call()
        left = self.operation(level + 1)
        while self.peek() in PRECEDENCE[level]:
            symbol = self.tokens.pop()[0]
            left = Node(symbol, left.line, (left, self.operation(level + (symbol not in TO_THE_RIGHT))))
        return left

    def call(self) -> Node:
        atoms = self.atoms()
        return Node("call", atoms[0].line, atoms) if atoms[1:] else atoms[0]

    def atoms(self) -> tuple:
        return (self.atom(), *(self.atoms() if STARTS_ATOM.match(self.peek()) else ()))

    def atom(self) -> Node:
        token, line = self.tokens.pop()
        if closing := {"(": ")", "[": "]"}.get(token):
            items, _ = () if self.peek() == closing else self.separated(self.sequence, ","), self.after(closing)
            if token == "(" and len(items) < 2:
                return items[0] if items else Node("constant", line, (None,))
            return Node("list" if token == "[" else "tuple", line, items)
        if re.fullmatch(r'[0-9]{1,18}|".*"|true|false', token):
            value = int(token) if token.isdecimal() else token[1:-1] if token[0] == '"' else token == "true"
            return Node("constant", line, (value,))
        if not (token.isidentifier() and STARTS_ATOM.match(token)):
            raise ReefError(line, f"expected an expression, not '{token}'")
        return Node("constructor" if token[0].isupper() else "name", line, (token,))
