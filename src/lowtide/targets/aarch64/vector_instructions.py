"""The instructions on vectors. Importing this adds them to the table of forms.

Their names end in `_v`, and their size is that of a lane: of the narrower one, where there are two. A name with a 2
takes the upper half of its narrow operands. `registers.register_name` explains the views `.T`, `.H`, `.W` and `.L`.
"""

from typing import Final

from lowtide.targets.aarch64.instructions import INSTRUCTIONS, family


def _vectors(template: str, operands: str, **opcodes: int) -> None:
    family(template, 0, operands, 0, **{f"{name}_v": opcode for name, opcode in opcodes.items()})


_UNARY: Final = "vec = vec"
_BINARY: Final = "vec = vec vec"
_UPDATE: Final = "vec:0 = vec vec"
_TERNARY: Final = "vec:0 = vec vec vec"
_TWO: Final = "{d:.T}, {n:.T}"
_THREE: Final = "{d:.T}, {n:.T}, {m:.T}"
_ACCUMULATING: Final = "{d:.T}, {second:.T}, {third:.T}"

# Integers.
_vectors(_TWO + "{size:1248}", _UNARY, NEG=0x6E20B800, ABS=0x4E20B800)
_vectors(_TWO + "{size:124}", _UNARY, CLZ=0x6E204800)
_vectors(_THREE + "{size:1248}", _BINARY, ADD=0x4E208400, SUB=0x6E208400, USHL=0x6E204400, SSHL=0x4E204400)
_vectors(_THREE + "{size:1248}", _BINARY, SQADD=0x4E200C00, UQADD=0x6E200C00, SQSUB=0x4E202C00, UQSUB=0x6E202C00)
_vectors(_THREE + "{size:124}", _BINARY, MUL=0x4E209C00, URHADD=0x6E201400, UABD=0x6E207400, SABD=0x4E207400)
_vectors(_THREE + "{size:124}", _BINARY, SMIN=0x4E206C00, SMAX=0x4E206400, UMIN=0x6E206C00, UMAX=0x6E206400)
_vectors(_ACCUMULATING + "{size:124}", _TERNARY, MLA=0x4E209400, MLS=0x6E209400)
_vectors(_TWO + ", {lanes_left:1248}", _UNARY, SHL=0x4F005400)
_vectors(_TWO + ", {lanes_right:1248}", _UNARY, USHR=0x6F000400, SSHR=0x4F000400)
_vectors("{d:.T}, {second:.T}, {lanes_right:1248}", _UPDATE, USRA=0x6F001400, SSRA=0x4F001400)

# Bits.
_vectors("{d:.16b}, {n:.16b}", _UNARY, MVN=0x6E205800, CNT=0x4E205800)
_vectors("{d:.16b}, {n:.16b}, {m:.16b}", _BINARY, AND=0x4E201C00, ORR=0x4EA01C00, EOR=0x6E201C00, BIC=0x4E601C00)
_vectors("{d:.16b}, {n:.16b}, {m:.16b}", _BINARY, ORN=0x4EE01C00)
_vectors("{d:.16b}, {second:.16b}, {third:.16b}", _TERNARY, BSL=0x6E601C00)

# Floats.
_vectors(_TWO + "{precision:48}", _UNARY, FNEG=0x6EA0F800, FABS=0x4EA0F800, FSQRT=0x6EA1F800)
_vectors(_TWO + "{precision:48}", _UNARY, FRINTN=0x4E218800, FRINTM=0x4E219800, FRINTP=0x4EA18800, FRINTZ=0x4EA19800)
_vectors(_TWO + "{precision:48}", _UNARY, FRINTA=0x6E218800, FRINTX=0x6E219800, FRINTI=0x6EA19800)
_vectors(_THREE + "{precision:48}", _BINARY, FADD=0x4E20D400, FSUB=0x4EA0D400, FMUL=0x6E20DC00, FDIV=0x6E20FC00)
_vectors(_THREE + "{precision:48}", _BINARY, FMIN=0x4EA0F400, FMAX=0x4E20F400, FMINNM=0x4EA0C400, FMAXNM=0x4E20C400)
_vectors(_ACCUMULATING + "{precision:48}", _TERNARY, FMLA=0x4E20CC00, FMLS=0x4EA0CC00)

# Comparisons.
_vectors(_THREE + "{size:1248}", _BINARY, CMEQ=0x6E208C00, CMGT=0x4E203400, CMHI=0x6E203400)
_vectors(_THREE + "{size:1248}", _BINARY, CMGE=0x4E203C00, CMHS=0x6E203C00, CMTST=0x4E208C00)
_vectors(_TWO + ", #0{size:1248}", _UNARY, CMEQ_zero=0x4E209800, CMLT_zero=0x4E20A800, CMGT_zero=0x4E208800)
_vectors(_THREE + "{precision:48}", _BINARY, FCMEQ=0x4E20E400, FCMGT=0x6EA0E400, FCMGE=0x6E20E400)

# Conversions.
_vectors(_TWO + "{precision:48}", _UNARY, SCVTF=0x4E21D800, UCVTF=0x6E21D800, FCVTZS=0x4EA1B800, FCVTZU=0x6EA1B800)
_vectors("{d:.2d}, {n:.2s}", _UNARY, FCVTL=0x0E617800)
_vectors("{d:.2s}, {n:.2d}", _UNARY, FCVTN=0x0E616800)
_vectors("{d:.W}, {n:.H}{widened:124}", _UNARY, SXTL=0x0F00A400, UXTL=0x2F00A400)
_vectors("{d:.W}, {n:.T}{widened:124}", _UNARY, SXTL2=0x4F00A400, UXTL2=0x6F00A400)
_vectors("{d:.H}, {n:.W}{size:124}", _UNARY, XTN=0x0E212800, SQXTN=0x0E214800, UQXTN=0x2E214800, SQXTUN=0x2E212800)
_vectors("{d:.H}, {n:.W}, {lanes_right:124}", _UNARY, SHRN=0x0F008400)
_vectors("{d:.W}, {n:.H}, {lanes_left:124}", _UNARY, USHLL=0x2F00A400, SSHLL=0x0F00A400)

# Arithmetic that widens.
_vectors("{d:.W}, {n:.H}, {m:.H}{size:124}", _BINARY, UADDL=0x2E200000, USUBL=0x2E202000, UMULL=0x2E20C000)
_vectors("{d:.W}, {n:.H}, {m:.H}{size:124}", _BINARY, SADDL=0x0E200000, SSUBL=0x0E202000, SMULL=0x0E20C000)
_vectors("{d:.W}, {n:.T}, {m:.T}{size:124}", _BINARY, UADDL2=0x6E200000, USUBL2=0x6E202000, UMULL2=0x6E20C000)
_vectors("{d:.W}, {n:.T}, {m:.T}{size:124}", _BINARY, SADDL2=0x4E200000, SSUBL2=0x4E202000, SMULL2=0x4E20C000)
_vectors("{d:.W}, {n:.W}, {m:.H}{size:124}", _BINARY, UADDW=0x2E201000, SADDW=0x0E201000)
_vectors("{d:.W}, {n:.W}, {m:.T}{size:124}", _BINARY, UADDW2=0x6E201000, SADDW2=0x4E201000)
_vectors("{d:.W}, {second:.H}, {third:.H}{size:124}", _TERNARY, UMLAL=0x2E208000, SMLAL=0x0E208000)
_vectors("{d:.W}, {second:.T}, {third:.T}{size:124}", _TERNARY, UMLAL2=0x6E208000, SMLAL2=0x4E208000)

# Across lanes.
_vectors("{d:.W}, {n:.T}{size:124}", _UNARY, UADDLP=0x6E202800, SADDLP=0x4E202800)
_vectors("{d:.W}, {second:.T}{size:124}", _UPDATE, UADALP=0x6E206800, SADALP=0x4E206800)
_vectors("{d}, {n:.T}{size:124}", _UNARY, ADDV=0x4E31B800, SMINV=0x4E31A800, SMAXV=0x4E30A800)
_vectors("{d}, {n:.T}{size:124}", _UNARY, UMINV=0x6E31A800, UMAXV=0x6E30A800)
_vectors("{d}, {n:.H}{size:12}", _UNARY, ADDV_half=0x0E31B800, SMINV_half=0x0E31A800, SMAXV_half=0x0E30A800)
_vectors("{d}, {n:.H}{size:12}", _UNARY, UMINV_half=0x2E31A800, UMAXV_half=0x2E30A800)

# Moves of lanes.
_vectors(_THREE + "{size:1248}", _BINARY, ZIP1=0x4E003800, ZIP2=0x4E007800, UZP1=0x4E001800, UZP2=0x4E005800)
_vectors(_THREE + "{size:1248}", _BINARY, TRN1=0x4E002800, TRN2=0x4E006800)
_vectors("{d:.H}, {n:.H}, {m:.H}{size:124}", _BINARY, ZIP2_half=0x0E007800, UZP1_half=0x0E001800, UZP2_half=0x0E005800)
_vectors(_TWO + "{size:124}", _UNARY, REV64=0x4E200800)
_vectors(_TWO + "{size:12}", _UNARY, REV32=0x6E200800)
_vectors(_TWO + "{size:1}", _UNARY, REV16=0x4E201800)
_vectors("{d:.16b}, {n:.16b}, {m:.16b}, {code:11}", _BINARY, EXT=0x6E000000)
_vectors("{d:.16b}, {table}, {m:.16b}", _BINARY, TBL=0x4E000000)
_vectors("{d:.T}, {n:.L}{lane:1248}", _UNARY, DUP=0x4E000400)
_vectors("{d:.T}, {n}{every:1248}", "vec = int", DUP_integer=0x4E000C00)
_vectors("{d:.L}{lane:1248}, {second}", "vec:0 = vec int", INS_integer=0x4E001C00)
_vectors("{d:.L}{to_lane:1248}, {second:.L}{from_lane}", _UPDATE, INS=0x6E000400)
INSTRUCTIONS.declare("UMOV_v", "umov {d}, {n:.L}{lane:124}", 0x0E003C00, operands="int = vec")
