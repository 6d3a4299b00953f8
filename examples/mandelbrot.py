"""Fill a Python buffer from native code.

Output:
                                     .....
                                   ...##...
                             .........##.........
                            ....###############..
                 ............####################.
               ....########.####################..
    ##########################################...
               ....########.####################..
                 ............####################.
                            ....###############..
                             .........##.........
                                   ...##...
                                     .....
"""

import lowtide
from lowtide import Array, Struct, f64, i64, u8

Complex = Struct("Complex", re=f64, im=f64)
LIMIT = 200

module = lowtide.Module()


@module.function(export=False)
def escape_time(b, c: Complex) -> i64:
    z = b.var(Complex)
    with b.for_range(LIMIT) as step:
        with b.if_(z.re * z.re + z.im * z.im > 4):
            b.ret(step)
        z.set((z.re * z.re - z.im * z.im + c.re, 2 * z.re * z.im + c.im))
    b.ret(LIMIT)


@module.function
def draw(b, row: Array[u8], im: f64):
    with b.for_range(row.length) as column:
        time = escape_time((column.to(f64) * 2.6 / row.length.to(f64) - 2, im))
        row[column] = b.select(time == LIMIT, ord("#"), b.select(time > 6, ord("."), ord(" "))).to(u8)


library, line = lowtide.jit(module), bytearray(48)
for y in range(-6, 7):
    library.draw(line, y / 6)
    print(line.decode().rstrip())
