"""See which instructions a small function becomes."""

from tests.toolchain import Toolchain


def instructions(toolchain: Toolchain, header: str, body: str) -> str:
    """Both the body and the result have their lines joined by semicolons."""
    text = "@pair = dso_local global [2 x i64] zeroinitializer\ndeclare void @g(i64, i64)\n"
    text += f"define {header} {{\n{body.replace('; ', chr(10))}\n}}"
    lines = toolchain.translate(text, emit="asm").decode().splitlines()
    return "; ".join(line.strip() for line in lines if line.startswith("\t") and not line.startswith("\t."))
