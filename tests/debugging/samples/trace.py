"""For gdb: run one instruction at a time until the C library is reached, and write what each frame holds."""

import json
import os

import gdb


def scalars(name, value):
    """The numbers in a value, by their paths. Addresses are left out, since they differ from one build to the next."""
    type_ = value.type.strip_typedefs()
    if type_.code in (gdb.TYPE_CODE_STRUCT, gdb.TYPE_CODE_UNION):
        for field in type_.fields():
            if hasattr(field, "bitpos"):
                yield from scalars(f"{name}.{field.name}", value[field])
    elif type_.code == gdb.TYPE_CODE_ARRAY:
        for index in range(min(type_.range()[1] + 1, 4)):
            yield from scalars(f"{name}[{index}]", value[index])
    elif type_.code in (gdb.TYPE_CODE_INT, gdb.TYPE_CODE_FLT, gdb.TYPE_CODE_BOOL) and not value.is_optimized_out:
        yield name, str(value)


def variables(frame):
    block, found = frame.block(), {}
    while True:
        for symbol in block:
            if symbol.needs_frame or symbol.addr_class == gdb.SYMBOL_LOC_COMPUTED:
                found |= scalars(f"{symbol.name}:{symbol.line}", frame.read_var(symbol))
        if block.function is not None:
            return found
        block = block.superblock


def stack():
    frame, frames = gdb.newest_frame(), []
    while frame is not None and len(frames) < int(os.environ["FRAMES"]):
        place = frame.find_sal()
        if frame.function() is not None and place.symtab is not None:
            frames.append((frame.name(), place.line, variables(frame)))
        frame = None if frame.name() == "main" else frame.older()
    return frames


seen = []
while not gdb.solib_name(gdb.newest_frame().pc()):
    seen += stack()
    gdb.execute("stepi", to_string=True)
with open(os.environ["TRACE"], "w") as file:
    json.dump(seen, file)
