"""Call the C library with a struct by value, with variadic arguments, and with a Python function to call back.

Output:
    17 = 3 * 5 + 2
    [9, 5, 2]
"""

import array
import ctypes

import lowtide
from lowtide import Array, Const, Pointer, Signature, Struct, i32, i64, ptr, u8, u64

module = lowtide.Module()
lldiv = module.declare("lldiv", Struct("lldiv_t", quot=i64, rem=i64), [i64, i64])
snprintf = module.declare("snprintf", i32, [Pointer[u8], u64, Pointer[Const[u8]], ...])
qsort = module.declare("qsort", None, [ptr, u64, u64, Signature(i32, [Pointer[i64], Pointer[i64]])])
order = module.declare("order", i32, [i64, i64])


@module.function
def explain(b, text: Array[u8], x: i64, y: i64):
    quotient, remainder = lldiv(x, y)
    snprintf(text.data, text.length.to(u64), "%ld = %ld * %ld + %ld", x, quotient, y, remainder)


@module.function(export=False)
def compare(b, x: Pointer[i64], y: Pointer[i64]) -> i32:
    b.ret(order(x[0], y[0]))


@module.function
def sort(b, numbers: Array[i64]):
    qsort(numbers.data, numbers.length.to(u64), i64.size, compare)


library = lowtide.jit(module, symbols={"order": lambda x, y: y - x})
text, numbers = ctypes.create_string_buffer(64), array.array("q", [5, 2, 9])
library.explain(text, 17, 5)
library.sort(numbers)
print(text.value.decode(), numbers.tolist(), sep="\n")
