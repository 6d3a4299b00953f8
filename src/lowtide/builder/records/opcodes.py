"""The opcodes that only a module with a collector has. `procedures.py` lowers them to Cmm.

Note [No pointers into objects]
The collector moves objects, and knows only pointers to their starts. So an instruction takes an object and a
place within it, and the address of a field or an element never becomes a value.
"""

from typing import Final

from lowtide.builder.instructions import Opcode
from lowtide.ir import types as ir

OBJECT: Final = ir.Type("gcptr", 64)  # the type of an operand that points at an object, or is null

NEW: Final = Opcode("new")  # info table, size, and then each field's offset and value
LOAD_MEMBER: Final = Opcode("load_member")  # object, the offset of some elements, an index among them
STORE_MEMBER: Final = Opcode("store_member")  # the same, and a value
IS_RECORD: Final = Opcode("is_record")  # object or null, info table
LOAD_ROOT: Final = Opcode("load_root")  # a global variable that holds the number of a handle

CHECK_NOT_NONE: Final = Opcode("check_not_none")  # object, message
CHECK_RECORD: Final = Opcode("check_record")  # object, message, info table; null passes

CALL_RUNTIME: Final = Opcode("call_runtime")  # a procedure of the runtime's, which may collect, and its arguments
THROW: Final = Opcode("throw")  # a terminator; to a landing pad in this function, or to nowhere
CAUGHT: Final = Opcode("caught")  # in a landing pad, what was thrown
