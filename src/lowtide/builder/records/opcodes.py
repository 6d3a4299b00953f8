"""The opcodes that only a module with a collector has. `procedures.py` lowers them to Cmm.

Note [No pointers into objects]
The collector moves objects, and knows only pointers to their starts. So an instruction takes an object and a
place within it, and the address of a field or an element never becomes a value.
"""

from typing import Final

from lowtide.builder.instructions import Opcode
from lowtide.builder.opcodes import CHECK
from lowtide.ir import types as ir

OBJECT: Final = ir.Type("gcptr", 64)  # the type of an operand that points at an object, is an immediate, or is null

NEW: Final = Opcode("new")  # descriptor, size, and then each field's offset and value
LOAD_MEMBER: Final = Opcode("load_member")  # object, the offset of some elements, an index among them
STORE_MEMBER: Final = Opcode("store_member")  # the same, and a value
LOAD_WEAK: Final = Opcode("load_weak")  # as LOAD_MEMBER, for a word that the collector may clear
TO_IMMEDIATE: Final = Opcode("to_immediate")  # descriptor, word; see Note [Immediates]
TO_WORD: Final = Opcode("to_word")  # an immediate

HAS_TYPE: Final = Opcode("has_type")  # object or null, descriptor
TYPE_NUMBER: Final = Opcode("type_number")  # object or null
ASSUME_TYPE: Final = Opcode("assume_type")  # object, the descriptor that a `switch` has found it to have
CHECK_NOT_NONE: Final = Opcode("check_not_none")  # object, message
CHECK_TYPE: Final = Opcode("check_type")  # object, descriptor, message; null passes, unless it has a message too
CHECKS: Final = (CHECK, CHECK_NOT_NONE, CHECK_TYPE)

CALL_RUNTIME: Final = Opcode("call_runtime")  # a procedure of the runtime's, which may collect, and its arguments
CALL_COLLECTOR: Final = Opcode("call_collector")  # a C function of the runtime's, and what it takes after the state

THROW: Final = Opcode("throw")  # a terminator; to a landing pad in this function, or to nowhere
GUARD: Final = Opcode("guard")  # a terminator; to a block, and to the landing pad for the checks that fail in that
CAUGHT: Final = Opcode("caught")  # in a landing pad, what was thrown
