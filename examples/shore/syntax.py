"""Shore's parser: text in, a tree out. It knows nothing of Lowtide."""

import re
from dataclasses import dataclass

TOKEN = re.compile(r"#.*|\w+|[<>=!]=|\S")
KEYWORDS = {"fn", "let", "if", "else", "while", "return", "print", "and", "or"}
PRECEDENCE = [{"or"}, {"and"}, {"==", "!=", "<", "<=", ">", ">="}, {"+", "-"}, {"*", "/", "%"}]


class ShoreError(Exception):
    def __init__(self, line: int, cause: str) -> None:
        super().__init__(f"{line}: {cause}")


@dataclass
class Node:
    kind: str  # a keyword, an operator, "number", "name", "call", "=" or "do"
    line: int
    parts: tuple


class Parser:
    def __init__(self, text: str) -> None:
        lines = text.splitlines() or [""]
        self.tokens = [(t, n) for n, line in enumerate(lines, 1) for t in TOKEN.findall(line) if t[0] != "#"]
        self.tokens.append(("", len(lines)))
        self.at = 0

    def peek(self, ahead: int = 0) -> str:
        return self.tokens[min(self.at + ahead, len(self.tokens) - 1)][0]

    @property
    def line(self) -> int:
        return self.tokens[self.at][1]

    def take(self, what: str = "", is_right: bool = True) -> str:
        if not is_right:
            raise ShoreError(self.line, f"expected {what}, not '{self.peek()}'")
        self.at += 1
        return self.peek(-1)

    def accept(self, token: str) -> bool:
        return self.peek() == token and bool(self.take())

    def expect(self, token: str) -> None:
        self.take(f"'{token}'", self.peek() == token)

    def name(self) -> str:
        return self.take("a name", self.peek().isidentifier() and self.peek() not in KEYWORDS)

    def bracketed(self, read) -> list:
        self.expect("(")
        items = []
        while not self.accept(")"):
            if items:
                self.expect(",")
            items.append(read())
        return items

    def program(self) -> list[Node]:
        functions = []
        while self.peek():
            line = self.line
            self.expect("fn")
            functions.append(Node("fn", line, (self.name(), self.bracketed(self.name), self.block())))
        return functions

    def block(self) -> list[Node]:
        self.expect("{")
        statements = []
        while not self.accept("}"):
            statements.append(self.statement())
        return statements

    def statement(self) -> Node:
        line = self.line
        if self.accept("if"):
            return Node("if", line, (self.expression(), self.block(), self.block() if self.accept("else") else []))
        if self.accept("while"):
            return Node("while", line, (self.expression(), self.block()))
        if self.peek() == "let" or self.peek(1) == "=":
            kind, name = "let" if self.accept("let") else "=", self.name()
            self.expect("=")
            node = Node(kind, line, (name, self.expression()))
        else:
            node = Node(self.take() if self.peek() in ("return", "print") else "do", line, (self.expression(),))
        self.expect(";")
        return node

    def expression(self, level: int = 0) -> Node:
        if level == len(PRECEDENCE):
            return self.operand()
        left = self.expression(level + 1)
        while self.peek() in PRECEDENCE[level]:
            left = Node(self.take(), left.line, (left, self.expression(level + 1)))
        return left

    def operand(self) -> Node:
        line = self.line
        if self.accept("-"):
            return Node("-", line, (Node("number", line, (0,)), self.operand()))
        if self.accept("("):
            inner = self.expression()
            self.expect(")")
            return inner
        if self.peek().isdecimal():
            return Node("number", line, (int(self.take("a number below 2**63", int(self.peek()) < 2**63)),))
        name = self.name()
        if self.peek() == "(":
            return Node("call", line, (name, self.bracketed(self.expression)))
        return Node("name", line, (name,))
