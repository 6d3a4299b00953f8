"""The Cmm that a module's own code leans on. Each piece is written out only if something names it."""

import re
from typing import Final

from lowtide.builder.records.text import quoted
from lowtide.frontends.cmm.info_tables import Kind, shaped


def constructor(stem: str, name: str, pointers: int, others: int) -> str:
    """The info table `{stem}_info`, for objects with so many words of each sort."""
    kind, description = int(shaped(Kind.CONSTRUCTOR, pointers, others)), quoted(name.encode(errors="replace"))
    table = f"INFO_TABLE_CONSTR({stem}, {pointers}, {others}, 0, {kind}, {description}, {description})"
    return f"{table} (gcptr self) {{ return (self + 1); }}"


PIECES: Final = {
    # A failure is an exception that no handler takes. The runtime shows its bytes.
    "$fail": """private $fail(bits64 text, bits64 length) {
    STK_CHK_GEN();
    (gcptr bytes) = call $new_string(text, length);
    HP_CHK_GEN(16);
    bits64[Hp - 8] = $failure_info;
    gcptr[Hp] = bytes;
    jump stg_raisezh(Hp - 8);
}""",
    "$failure_info": "private " + constructor("$failure", "Failure", 1, 0),
    "$throw": """private $throw(bits64 value) {
    HP_CHK_GEN(16);
    bits64[Hp - 8] = $thrown_info;
    bits64[Hp] = value;
    jump stg_raisezh(Hp - 8);
}""",
    "$thrown_info": "private " + constructor("$thrown", "Thrown", 0, 1),
    # It returns to the caller of a guard, with a first result that says so.
    "$handler_closure": f"""section "data" {{ private $handler_closure: bits64 $handler_info; bits64 0; }}
private INFO_TABLE($handler, 0, 0, {int(Kind.STATIC_FUNCTION)}, "handler", "handler") (gcptr self, gcptr exception) {{
    if (bits64[exception] != $thrown_info) {{ jump stg_raisezh(exception); }}
    return (1, bits64[exception + 8]);
}}""",
    "$new_bytes": """private $new_bytes(bits64 length, bits64 shift) {
    STK_CHK_GEN();
    if (length >> 48 != 0) { length = 1 << 48; }
    (gcptr bytes) = call stg_newByteArrayzh(length << shift);
    prim %memset(bytes + 16, 0, length << shift, 8);
    return (bytes);
}""",
    # To the runtime it is frozen, so that it is not scanned at each collection. Writes go through `lowtide_write`.
    "$new_pointers": """private $new_pointers(bits64 length) {
    STK_CHK_GEN();
    (gcptr array) = call stg_newSmallArrayzh(length, 0);
    bits64[array] = stg_SMALL_MUT_ARR_PTRS_FROZEN_DIRTY_info;
    return (array);
}""",
    "$new_string": """private $new_string(bits64 text, bits64 length) {
    STK_CHK_GEN();
    (gcptr bytes) = call stg_newByteArrayzh(length);
    prim %memcpy(bytes + 16, text, length, 1);
    return (bytes);
}""",
    "$concatenate": """private $concatenate(gcptr x, gcptr y) {
    STK_CHK_GEN();
    (gcptr bytes) = call stg_newByteArrayzh(bits64[x + 8] + bits64[y + 8]);
    prim %memcpy(bytes + 16, x + 16, bits64[x + 8], 1);
    prim %memcpy(bytes + 16 + bits64[x + 8], y + 16, bits64[y + 8], 1);
    return (bytes);
}""",
    # None comes before every string.
    "$compare": """private foreign "C" $compare(bits64 x, bits64 y) {
    if (x == 0 || y == 0) { return ((x != 0) - (y != 0)); }
    bits64 shorter; shorter = bits64[x + 8];
    if (bits64[y + 8] < shorter) { shorter = bits64[y + 8]; }
    (bits32 order) = foreign "C" memcmp(x + 16, y + 16, shorter);
    if (order != 0) { return (%sx64(order)); }
    return (bits64[x + 8] - bits64[y + 8]);
}""",
    "$put_bytes": """private foreign "C" $put_bytes(bits64 text, bits64 length) {
    foreign "C" fwrite(text, 1, length, bits64[stdout]);
}""",
    # A global variable holds the number of one of the runtime's handles, which is zero for None.
    "$set_global": """private $set_global(bits64 variable, gcptr value) {
    STK_CHK_GEN();
    (bits64 handle) = call stg_makeStablePtrzh(value);
    foreign "C" lowtide_release(BaseReg, bits64[variable]);
    bits64[variable] = handle;
    return ();
}""",
}


def needed_by(text: str) -> list[str]:
    pieces, names = [text], dict[str, None]()
    for piece in pieces:
        for name in re.findall(r"\$\w+", piece):
            if name in PIECES and name not in names:
                names[name] = None
                pieces.append(PIECES[name])
    return pieces[1:]
