"""Tell the user what a pass has decided about a loop."""

from lowtide.analysis.loops import Loop
from lowtide.ir.module import Function
from lowtide.ir.monitor import Remark
from lowtide.opt.context import Context


def remark_on_loop(pass_name: str, function: Function, loop: Loop, done: bool, reason: str, context: Context) -> None:
    if context.remark is not None:
        subject, line = f"the loop at {loop.header}", loop.latches[0].terminator.line
        context.remark(Remark(pass_name, function, subject, done, reason, line, loop.header))
