"""Read Scheme, and expand it into a few core forms.

A symbol is a str, a string is bytes, and a list is a Form. A core form is a tuple:

    ("quote", datum)   ("name", name)   ("set!", name, value)   ("define", name, value)   ("if", test, yes, no)
    ("lambda", own name, parameters, body)   ("let", bindings, body)   ("begin", forms)
    ("call", line, callee, arguments)
"""

import re
from itertools import count

TOKEN = re.compile(r""";.*|"(?:[^"\\]|\\.)*"|[()'"]|[^\s()'";]+""")
FALSE = ("quote", False)
FRESH = count()


class Mistake(Exception):
    pass


class Unfinished(Mistake):
    pass


class Form(list):
    line = 1


def read(text: str) -> Form:
    stack, line, end = [Form()], 1, 0
    for match in TOKEN.finditer(text):
        token, line, end = match[0], line + text.count("\n", end, match.start()), match.start()
        if token in ("(", "'"):
            stack.append(Form(["'"] if token == "'" else []))
            stack[-1].line = line
        elif token == '"':
            raise Unfinished(f"line {line}: this string never ends")
        elif token == ")" and len(stack) == 1:
            raise Mistake(f"line {line}: this `)` closes nothing")
        elif not token.startswith(";"):
            item = stack.pop() if token == ")" else atom(token)
            while stack[-1] == ["'"]:
                stack.pop()
                item = Form(["quote", item])
            stack[-1].append(item)
    if len(stack) > 1:
        raise Unfinished(f"line {stack[1].line}: this `(` is never closed")
    return stack[0]


def atom(token: str):
    if token.startswith('"'):
        return re.sub(r"\\(.)", lambda escape: "\n" if escape[1] == "n" else escape[1], token[1:-1]).encode()
    if not re.fullmatch(r"-?[0-9]+", token):
        return {"#t": True, "#f": False}.get(token, token)
    if len(token) > 18:
        raise Mistake(f"{token} has too many digits")
    return int(token)


def are_names(names) -> bool:
    return all(isinstance(name, str) for name in names)


def are_bindings(bindings) -> bool:
    return all(isinstance(each, list) and len(each) == 2 and isinstance(each[0], str) for each in bindings)


def expand_top(form) -> tuple:
    match form:
        case ["define", [str(name), *parameters], *body]:
            return "define", name, expand(["lambda", parameters, *body], form.line)
        case ["define", str(name), value]:
            return "define", name, expand(value, form.line)
    return expand(form, 1)


def expand(form, line: int) -> tuple:
    line = getattr(form, "line", line)

    def go(part) -> tuple:
        return expand(part, line)

    match form:
        case str():
            return "name", form
        case int() | bytes():
            return "quote", form
        case ["quote", datum]:
            return "quote", datum
        case ["set!", str(name), value]:
            return "set!", name, go(value)
        case ["if", test, yes, *no] if len(no) < 2:
            return "if", go(test), go(yes), go(no[0]) if no else FALSE
        case ["begin", *forms] if forms:
            return "begin", list(map(go, forms))
        case ["lambda", [*parameters], *body] if are_names(parameters):
            return "lambda", None, parameters, go(["begin", *body])
        case ["let", [*bindings], *body] if are_bindings(bindings):
            return "let", [(name, go(value)) for name, value in bindings], go(["begin", *body])
        case ["let", str(name), [*bindings], *body] if are_bindings(bindings):
            loop = "lambda", name, [each for each, _ in bindings], go(["begin", *body])
            return "call", line, loop, [go(value) for _, value in bindings]
        case ["let*", [*bindings], *body]:
            return go(["let", bindings[:1], ["let*", bindings[1:], *body]] if bindings else ["begin", *body])
        case ["when", test, *body]:
            return go(["if", test, ["begin", *body]])
        case ["cond", [test, *body], *rest]:
            return go(["if", test == "else" or test, ["begin", *body], ["cond", *rest] if rest else False])
        case ["and" | "or" as word, *parts] if len(parts) < 2:
            return go(parts[0] if parts else word == "and")
        case ["and", first, *rest]:
            return go(["if", first, ["and", *rest]])
        case ["or", first, *rest]:
            name = f" {next(FRESH)}"
            return go(["let", [[name, first]], ["if", name, name, ["or", *rest]]])
        case [("quote" | "set!" | "if" | "begin" | "lambda" | "let" | "let*" | "when" | "cond" | "define") as word, *_]:
            raise Mistake(f"line {line}: this `{word}` is malformed or misplaced")
        case ["list", *items]:
            return go(["cons", items[0], ["list", *items[1:]]] if items else ["quote", []])
        case [callee, *arguments]:
            return "call", line, go(callee), list(map(go, arguments))
    raise Mistake(f"line {line}: `()` is no expression")


def names_in(core, *kinds: str) -> list[str]:
    """The names that the forms of some kinds mention, whether or not they are bound within."""
    if not isinstance(core, (tuple, list)) or core[:1] == ("quote",):
        return []
    own = [core[1]] if isinstance(core, tuple) and core[0] in kinds and isinstance(core[1], str) else []
    return own + [name for part in core for name in names_in(part, *kinds)]
