"""Derive the constants and polynomials of `lowtide.codegen.maths`, and write them to its `coefficients.py`.

Run it from the checkout's root, with the extra `fit`. It prints each polynomial's error, in units of the last place.
"""

import struct
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from mpmath import mp, mpf

OUTPUT = Path("src/lowtide/codegen/maths/coefficients.py")
SAMPLES = 300
EXCHANGES = 12
TWO_OVER_PI_BITS = 1216  # enough for the largest double, with 192 to spare

Function = Callable[[mpf], mpf]
mp.dps = 70


class Fit(NamedTuple):
    """A polynomial for `function` between `low` and `high`. An error in it, times `weight`, is relative to a result."""

    name: str
    meaning: str
    function: Function
    weight: Function
    low: float
    high: float
    lengths: dict[int, int]  # how many coefficients it has, by the width of the float


def odd(name: str, function: Function, limit: float, lengths: dict[int, int]) -> Fit:
    return Fit(
        name.upper(),
        f"{name}(x) = x + x^3 P(x^2), up to {limit}",
        lambda z: (function(mp.sqrt(z)) - mp.sqrt(z)) / z**1.5,
        lambda z: z**1.5 / function(mp.sqrt(z)),
        0,
        limit**2,
        lengths,
    )


def atanh_tail(z: mpf) -> mpf:
    return 2 * (mp.atanh(mp.sqrt(z)) / mp.sqrt(z) - 1) / z


def scaled_erfc(t: mpf) -> mpf:
    x = 3 * (1 + t) / (1 - t)
    return mp.erfc(x) * mp.exp(x * x) * (1 + 2 * x)


def erf_fit(limit: float, bits: int, length: int) -> Fit:
    return Fit(
        "ERF",
        f"erf(x) = 1 - exp(-x - x P(x)), up to {limit}",
        lambda x: -mp.log(mp.erfc(x)) / x - 1,
        lambda x: x * mp.erfc(x) / mp.erf(x),
        0,
        limit,
        {bits: length},
    )


FITS = [
    Fit(
        "EXP",
        "exp(x) = 1 + x + x^2 P(x), within log(2) / 2 of zero",
        lambda x: (mp.expm1(x) - x) / x**2,
        lambda x: x**2 / abs(mp.expm1(x)),
        -0.3467,
        0.3467,
        {32: 5, 64: 10},
    ),
    Fit(
        "LOG",
        "log(1 + x) = x + x^2 P(x), from -1/4 to 1/2",
        lambda x: (mp.log1p(x) - x) / x**2,
        lambda x: x**2 / abs(mp.log1p(x)),
        -0.25,
        0.5,
        {32: 8},
    ),
    Fit("LOG", "2 atanh(x) = 2 x + x^3 P(x^2), up to 1/5", atanh_tail, lambda z: z / 2, 0, 0.04, {64: 7}),
    Fit("LOG_SHORT", "the same, to 34 bits", atanh_tail, lambda z: z / 2 / 2**19, 0, 0.04, {64: 4}),
    Fit(
        "LOG_LONG",
        "2 atanh(x) = 2 x + 2/3 x^3 + x^5 P(x^2), up to 1/5, to 10 more bits",
        lambda z: (atanh_tail(z) - mpf(2) / 3) / z,
        lambda z: z * z / 2 * 2**10,
        0,
        0.04,
        {64: 8},
    ),
    odd("sin", mp.sin, 0.795, {32: 3, 64: 6}),
    Fit(
        "COS",
        "cos(x) = 1 + x^2 P(x^2), up to 0.795",
        lambda z: (mp.cos(mp.sqrt(z)) - 1) / z,
        lambda z: z / mp.cos(mp.sqrt(z)),
        0,
        0.795**2,
        {32: 4, 64: 7},
    ),
    odd("tan", mp.tan, 0.795, {32: 7, 64: 14}),
    odd("asin", mp.asin, 0.5, {32: 5, 64: 12}),
    odd("atan", mp.atan, 1, {32: 9, 64: 20}),
    erf_fit(4, 32, 9),
    erf_fit(6, 64, 24),
    Fit(
        "ERFC",
        "erfc(x) exp(x^2) (1 + 2 x) = 1 + P((x - 3) / (x + 3)), up to 28",
        lambda t: scaled_erfc(t) - 1,
        lambda t: 1 / scaled_erfc(t),
        -1,
        25 / 31,
        {32: 12, 64: 24},
    ),
]


def rounded(value: mpf, bits: int) -> float:
    return float(value) if bits == 64 else struct.unpack("f", struct.pack("f", float(value)))[0]


def minimax(rows: list[list[mpf]], wanted: list[mpf]) -> list[mpf]:
    """The combination of the columns whose largest error is least, by Remez's exchange among the rows."""
    count = len(rows[0])
    reference = [(2 * index + 1) * len(rows) // (2 * count + 2) for index in range(count + 1)]
    for _ in range(EXCHANGES):
        system = [[*rows[row], (-1) ** index] for index, row in enumerate(reference)]
        *solution, _ = mp.lu_solve(mp.matrix(system), mp.matrix([wanted[row] for row in reference]))
        errors = [mp.fdot(row, solution) - value for row, value in zip(rows, wanted, strict=True)]
        peaks = alternating_peaks(errors, count + 1)
        if peaks == reference:
            break
        reference = peaks
    return solution


def alternating_peaks(errors: list[mpf], count: int) -> list[int]:
    """The places of so many of the largest errors, with alternate signs."""
    peaks = [0]
    for place, error in enumerate(errors):
        if (error < 0) != (errors[peaks[-1]] < 0):
            peaks.append(place)
        elif abs(error) > abs(errors[peaks[-1]]):
            peaks[-1] = place
    while len(peaks) > count:
        peaks.pop(0 if abs(errors[peaks[0]]) < abs(errors[peaks[-1]]) else -1)
    return peaks


def coefficients(fit: Fit, bits: int) -> list[float]:
    """Round the best coefficients one at a time, and let the later ones make up for each, by least squares."""
    angles = [mp.pi * (index + 0.5) / SAMPLES for index in range(SAMPLES)]
    points = [fit.low + (fit.high - fit.low) * (1 - mp.cos(angle)) / 2 for angle in angles]
    rows = [[fit.weight(x) * x**power for power in range(fit.lengths[bits])] for x in points]
    wanted = [fit.weight(x) * fit.function(x) for x in points]
    found, gram = minimax(rows, wanted), mp.matrix(rows).T * mp.matrix(rows)
    for index in range(len(found) - 1):
        lost, rest = found[index] - rounded(found[index], bits), index + 1
        corrections = mp.lu_solve(gram[rest:, rest:], gram[rest:, index] * lost)
        found[rest:] = [value + correction for value, correction in zip(found[rest:], corrections, strict=True)]
    floats = [rounded(value, bits) for value in found]
    error = max(abs(mp.fdot(row, floats) - value) for row, value in zip(rows, wanted, strict=True))
    print(f"{fit.name}_{bits}: {float(error) * 2 ** (53 if bits == 64 else 24):.3f}")
    return floats


def paragraph(opening: str, words: list[str]) -> list[str]:
    lines = [opening]
    for word in words:
        if len(lines) == 1 or len(lines[-1]) + len(word) >= 120:
            lines.append("   ")
        lines[-1] += " " + word
    return [*lines, ")"]


def main() -> None:
    lines = ['"""Constants, and polynomials with the lowest power first. `scripts/fit_polynomials.py` writes this."""']
    lines += ["", "from fractions import Fraction", "from typing import Final", ""]
    for name, value in {"PI": mp.pi, "LOG_2": mp.ln2, "LOG_10": mp.ln10}.items():
        lines.append(f'{name}: Final = Fraction("{mp.nstr(value, 60)}")')
    with mp.workprec(2 * TWO_OVER_PI_BITS):
        fraction = int(2 / mp.pi * 2**TWO_OVER_PI_BITS)
    words = [f"0x{fraction >> shift & 2**64 - 1:016X}," for shift in range(TWO_OVER_PI_BITS - 64, -1, -64)]
    lines += [
        "",
        "# fmt: off",
        "# The bits of 2 / pi, after the point.",
        *paragraph("TWO_OVER_PI: Final[tuple[int, ...]] = (", words),
    ]
    for fit in FITS:
        lines += ["", f"# {fit.meaning}"]
        for bits in fit.lengths:
            lines += paragraph(
                f"{fit.name}_{bits}: Final[tuple[float, ...]] = (", [f"{c!r}," for c in coefficients(fit, bits)]
            )
    OUTPUT.write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
