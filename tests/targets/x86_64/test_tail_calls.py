"""A tail call may reuse its own stack arguments, and not a byte more of its caller's frame."""

from tests.toolchain import Toolchain

JUMPS_ON = """
declare i64 @last(i64, i64, i64, i64, i64, i64, i64)
define i64 @middle(i64 %a, i64 %b, i64 %c, i64 %d, i64 %e, i64 %f, i64 %g) {
  %result = musttail call i64 @last(i64 %g, i64 %b, i64 %c, i64 %d, i64 %e, i64 %f, i64 %a)
  ret i64 %result
}
"""
KEEPS_A_WORD_ABOVE_THE_ARGUMENT = """
    .globl main, last
last:
    movq 8(%rsp), %rax
    ret
main:
    pushq %rax
    pushq $42
    pushq $7
    xorl %edi, %edi
    call middle
    addq 8(%rsp), %rax
    addq $24, %rsp
    cmpq $42, %rax
    setne %al
    ret
    .section .note.GNU-stack, "", @progbits
"""


def test_an_odd_number_of_stack_words(tmp_path, level):
    toolchain = Toolchain("x86_64", tmp_path)
    caller = toolchain.gcc(toolchain.file(".s", KEEPS_A_WORD_ABOVE_THE_ARGUMENT))
    assert toolchain.run(toolchain.link(caller, toolchain.compile(JUMPS_ON, level=level))) == ""
