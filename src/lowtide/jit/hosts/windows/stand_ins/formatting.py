"""The `printf` and `scanf` families, in LLVM IR, over the few functions that the C library really has."""

from typing import Final

# Each function's named parameters. Its `v` form has a `va_list` after them, which on Windows is a plain pointer.
_PARAMETERS: Final = {
    **dict.fromkeys(["printf", "scanf"], "ptr %format"),
    **dict.fromkeys(["fprintf", "fscanf", "sprintf", "sscanf", "asprintf"], "ptr %first, ptr %format"),
    "snprintf": "ptr %first, i64 %size, ptr %format",
    "dprintf": "i32 %descriptor, ptr %format",
}

# The options, 34, ask for standard C's `snprintf` and its rounding.
_WITH_LISTS: Final = """
declare ptr @__acrt_iob_func(i32)
declare i32 @__stdio_common_vfprintf(i64, ptr, ptr, ptr, ptr)
declare i32 @__stdio_common_vsprintf(i64, ptr, i64, ptr, ptr, ptr)
declare i32 @__stdio_common_vfscanf(i64, ptr, ptr, ptr, ptr)
declare i32 @__stdio_common_vsscanf(i64, ptr, i64, ptr, ptr, ptr)
declare i32 @_write(i32, ptr, i32)
declare ptr @malloc(i64)
declare void @free(ptr)

define i32 @vfprintf(ptr %stream, ptr %format, ptr %list) {
  %count = call i32 @__stdio_common_vfprintf(i64 34, ptr %stream, ptr %format, ptr null, ptr %list)
  ret i32 %count
}
define i32 @vprintf(ptr %format, ptr %list) {
  %stream = call ptr @__acrt_iob_func(i32 1)
  %count = call i32 @vfprintf(ptr %stream, ptr %format, ptr %list)
  ret i32 %count
}
define i32 @vsnprintf(ptr %text, i64 %size, ptr %format, ptr %list) {
  %count = call i32 @__stdio_common_vsprintf(i64 34, ptr %text, i64 %size, ptr %format, ptr null, ptr %list)
  ret i32 %count
}
define i32 @vsprintf(ptr %text, ptr %format, ptr %list) {
  %count = call i32 @vsnprintf(ptr %text, i64 -1, ptr %format, ptr %list)
  ret i32 %count
}
define i32 @vasprintf(ptr %result, ptr %format, ptr %list) {
  %length = call i32 @vsnprintf(ptr null, i64 0, ptr %format, ptr %list)
  %is_bad = icmp slt i32 %length, 0
  br i1 %is_bad, label %failed, label %allocate
allocate:
  %wide = zext i32 %length to i64
  %size = add i64 %wide, 1
  %text = call ptr @malloc(i64 %size)
  %is_null = icmp eq ptr %text, null
  br i1 %is_null, label %failed, label %write
write:
  store ptr %text, ptr %result
  %count = call i32 @vsnprintf(ptr %text, i64 %size, ptr %format, ptr %list)
  ret i32 %count
failed:
  ret i32 -1
}
define i32 @vdprintf(i32 %descriptor, ptr %format, ptr %list) {
  %cell = alloca ptr
  %length = call i32 @vasprintf(ptr %cell, ptr %format, ptr %list)
  %is_bad = icmp slt i32 %length, 0
  br i1 %is_bad, label %failed, label %write
write:
  %text = load ptr, ptr %cell
  %count = call i32 @_write(i32 %descriptor, ptr %text, i32 %length)
  call void @free(ptr %text)
  ret i32 %count
failed:
  ret i32 -1
}
define i32 @vfscanf(ptr %stream, ptr %format, ptr %list) {
  %count = call i32 @__stdio_common_vfscanf(i64 0, ptr %stream, ptr %format, ptr null, ptr %list)
  ret i32 %count
}
define i32 @vscanf(ptr %format, ptr %list) {
  %stream = call ptr @__acrt_iob_func(i32 0)
  %count = call i32 @vfscanf(ptr %stream, ptr %format, ptr %list)
  ret i32 %count
}
define i32 @vsscanf(ptr %text, ptr %format, ptr %list) {
  %count = call i32 @__stdio_common_vsscanf(i64 0, ptr %text, i64 -1, ptr %format, ptr null, ptr %list)
  ret i32 %count
}
"""
_VARIADIC: Final = """
define i32 @{name}({parameters}, ...) {{
  %cell = alloca ptr
  call void @llvm.va_start(ptr %cell)
  %list = load ptr, ptr %cell
  %count = call i32 @v{name}({parameters}, ptr %list)
  ret i32 %count
}}
@__mingw_{name} = alias i8, ptr @{name}
@__mingw_v{name} = alias i8, ptr @v{name}
"""


def build() -> str:
    return _WITH_LISTS + "".join(_VARIADIC.format(name=name, parameters=x) for name, x in _PARAMETERS.items())
