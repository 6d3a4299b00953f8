"""Read the expectations that a .ll file keeps in its comments. `opt/test_passes.py` describes them."""

import re
from collections.abc import Iterator
from pathlib import Path

PASS_FILES = sorted(Path(__file__).parent.glob("opt/passes/*.ll"))


def directives(text: str, kinds: str) -> Iterator[tuple[str, str, str, str]]:
    """Each directive's function, that function's result type, and its own kind and argument."""
    for comments, result, function in re.findall(r"(?m)((?:^;.*\n)+)define (?:\w+ )*?(\w+) (@\w+)", text):
        for kind, argument in re.findall(rf"(?m)^; ({kinds}): (.*)", comments):
            yield function, result, kind, argument


def with_main(text: str) -> tuple[str, str]:
    """The module with a `main` that makes each `run` call, and what that must print."""
    data, code, expected = [], [], ""
    for index, (function, result, _, run) in enumerate(directives(text, "run")):
        arguments, _, value = run.partition(" == ")
        call = function + arguments
        data.append(f'@run.{index} = private constant [{len(call) + 1} x i8] c"{call}\\00"')
        code += [
            f"%result{index} = call {result} {call} noinline",
            f"%wide{index} = {'bitcast' if result == 'i64' else 'sext'} {result} %result{index} to i64",
            f"call i32 (ptr, ...) @printf(ptr @run.format, ptr @run.{index}, i64 %wide{index})",
        ]
        expected += f"{call} == {value}\n"
    assert expected, "the file runs nothing"
    data += ['@run.format = private constant [11 x i8] c"%s == %ld\\0A\\00"', "declare i32 @printf(ptr, ...)"]
    return "\n".join([text, *data, "define i32 @main() {", *code, "ret i32 0", "}"]), expected
