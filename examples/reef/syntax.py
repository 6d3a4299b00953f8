"""Reef's parser: text in, a tree out. Patterns and types are parsed as expressions."""

import re
from dataclasses import dataclass

TOKEN = re.compile(r'#.*|"[^"]*"|\w+|[<>=!]=|[-=]>|::|\S')
KEYWORDS = {"type", "let", "in", "fun", "if", "then", "else", "match", "with", "end"}
COMPARISONS = {"==", "!=", "<", "<=", ">", ">="}
PRECEDENCE = [{"=>"}, COMPARISONS, {"::", "^"}, {"+", "-"}, {"*", "/", "%"}]
TO_THE_RIGHT = {"=>", "::", "^"}


class ReefError(Exception):
    def __init__(self, line: int, cause: str) -> None:
        super().__init__(f"{line}: {cause}")


@dataclass(eq=False)
class Node:
    kind: str  # a keyword, an operator, "constant", "name", "constructor", "call", "list" or "tuple"
    line: int
    parts: tuple
    type: object = None  # which the checker fills in


class Parser:
    def __init__(self, text: str) -> None:
        lines = text.splitlines() or [""]
        self.tokens = [(t, n) for n, line in enumerate(lines, 1) for t in TOKEN.findall(line) if t[0] != "#"]
        self.tokens = [("", len(lines)), *reversed(self.tokens)]

    def peek(self) -> str:
        return self.tokens[-1][0]

    def accept(self, token: str) -> bool:
        return self.peek() == token and bool(self.tokens.pop())

    def after(self, token: str, read=lambda: None):
        if not self.accept(token):
            raise ReefError(self.tokens[-1][1], f"expected '{token}', not '{self.peek()}'")
        return read()

    def separated(self, read, separator: str) -> list:
        items = [read()]
        while self.accept(separator):
            items.append(read())
        return items

    def program(self) -> list[Node]:
        declarations = []
        while self.peek():
            line = self.tokens[-1][1]
            if self.accept("type"):
                parts = self.call(), self.after("=", lambda: self.separated(self.call, "|"))
                declarations.append(Node("type", line, parts))
            else:
                declarations.append(Node("let", line, self.after("let", self.binding)))
        return declarations

    def binding(self) -> tuple[Node, Node]:
        """`f x y = e` is `f = fun x y -> e`."""
        name, *parameters = self.names()
        value = self.after("=", self.sequence)
        return name, Node("fun", name.line, (parameters, value)) if parameters else value

    def names(self) -> list[Node]:
        names = [self.atom(), *self.atoms()]
        if wrong := [name for name in names if name.kind != "name"]:
            raise ReefError(wrong[0].line, "expected a name")
        return names

    def sequence(self) -> Node:
        first, *rest = self.separated(self.expression, ";")
        return Node(";", first.line, (first, *rest)) if rest else first

    def expression(self) -> Node:
        line, expression = self.tokens[-1][1], self.expression
        if self.accept("let"):
            return Node("let", line, (*self.binding(), self.after("in", self.sequence)))
        if self.accept("fun"):
            return Node("fun", line, (self.names(), self.after("->", expression)))
        if self.accept("if"):
            return Node("if", line, (expression(), self.after("then", expression), self.after("else", expression)))
        if self.accept("match"):
            subject, _ = expression(), self.after("with", lambda: self.accept("|"))
            cases, _ = (
                self.separated(lambda: (self.operation(), self.after("->", self.sequence)), "|"),
                self.after("end"),
            )
            return Node("match", line, (subject, cases))
        return self.operation()

    def operation(self, level: int = 0) -> Node:
        if level == len(PRECEDENCE):
            return self.call()
        left = self.operation(level + 1)
        while self.peek() in PRECEDENCE[level]:
            symbol = self.tokens.pop()[0]
            left = Node(symbol, left.line, (left, self.operation(level + (symbol not in TO_THE_RIGHT))))
        return left

    def call(self) -> Node:
        head, arguments = self.atom(), self.atoms()
        return Node("call", head.line, (head, *arguments)) if arguments else head

    def atoms(self) -> list[Node]:
        atoms = []
        while re.match(r'[\w"(\[]', self.peek()) and self.peek() not in KEYWORDS:
            atoms.append(self.atom())
        return atoms

    def atom(self) -> Node:
        token, line = self.tokens.pop() if self.peek() else self.tokens[-1]
        if closing := {"(": ")", "[": "]"}.get(token):
            items, _ = [] if self.peek() == closing else self.separated(self.sequence, ","), self.after(closing)
            if token == "(" and len(items) < 2:
                return items[0] if items else Node("constant", line, (None,))
            return Node("list" if token == "[" else "tuple", line, tuple(items))
        if re.fullmatch(r'[0-9]{1,18}|".*"|true|false', token):
            value = int(token) if token.isdecimal() else token[1:-1] if token[0] == '"' else token == "true"
            return Node("constant", line, (value,))
        if not token.isidentifier() or token in KEYWORDS:
            raise ReefError(line, f"expected an expression, not '{token}'")
        return Node("constructor" if token[0].isupper() else "name", line, (token,))
