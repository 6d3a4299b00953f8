"""Twenty kernels in plain Python, of the kinds that people give to Numba, each with what makes its arguments."""

import math
from collections.abc import Callable

import numpy as np

Arguments = Callable[[np.random.Generator], tuple[object, ...]]
KERNELS: dict[str, tuple[Callable[..., object], Arguments]] = {}


def kernel(arguments: Arguments) -> Callable[[Callable[..., object]], Callable[..., object]]:
    def register(function: Callable[..., object]) -> Callable[..., object]:
        KERNELS[function.__name__] = function, arguments
        return function

    return register


@kernel(lambda r: (2.5, r.random(40_000), r.random(40_000)))
def scale_and_add(a, x, y):
    for i in range(len(x)):
        y[i] = a * x[i] + y[i]


@kernel(lambda r: (r.normal(size=20_000),))
def mean_and_variance(xs):
    total = 0.0
    for x in xs:
        total += x
    mean, spread = total / len(xs), 0.0
    for x in xs:
        spread += (x - mean) ** 2
    return mean, spread / len(xs)


@kernel(lambda r: (r.random((160, 160)), r.random((160, 160)), np.zeros((160, 160))))
def matrix_product(a, b, c):
    for i in range(a.shape[0]):
        for j in range(b.shape[1]):
            total = 0.0
            for k in range(a.shape[1]):
                total += a[i, k] * b[k, j]
            c[i, j] = total


@kernel(lambda r: (r.random((200, 200)), np.zeros((200, 200))))
def heat_step(u, out):
    rows, columns = u.shape
    for i in range(1, rows - 1):
        for j in range(1, columns - 1):
            out[i, j] = 0.25 * (u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1])


@kernel(lambda r: (r.random(20_000, np.float32), r.random(31, np.float32), np.zeros(19_970, np.float32)))
def convolve(signal, taps, out):
    for i in range(len(out)):
        total = np.float32(0)
        for k in range(len(taps)):
            total += signal[i + k] * taps[k]
        out[i] = total


@kernel(lambda r: (r.random((250, 12)), np.zeros((250, 250))))
def pairwise_distances(points, out):
    n, dimensions = points.shape
    for i in range(n):
        for j in range(n):
            total = 0.0
            for k in range(dimensions):
                gap = points[i, k] - points[j, k]
                total += gap * gap
            out[i, j] = math.sqrt(total)


@kernel(lambda r: (np.zeros((120, 160), np.int64), 100))
def mandelbrot(image, limit):
    height, width = image.shape
    for row in range(height):
        for column in range(width):
            c = complex(-2.0 + 3.0 * column / width, -1.0 + 2.0 * row / height)
            z, n = 0j, 0
            while n < limit and z.real * z.real + z.imag * z.imag <= 4.0:
                z = z * z + c
                n += 1
            image[row, column] = n


@kernel(lambda r: (r.normal(size=(400, 3)), r.random(400), np.zeros((400, 3))))
def gravity(position, mass, acceleration):
    for i in range(len(mass)):
        ax = ay = az = 0.0
        for j in range(len(mass)):
            dx = position[j, 0] - position[i, 0]
            dy = position[j, 1] - position[i, 1]
            dz = position[j, 2] - position[i, 2]
            square = dx * dx + dy * dy + dz * dz + 0.01
            pull = mass[j] / (square * math.sqrt(square))
            ax += dx * pull
            ay += dy * pull
            az += dz * pull
        acceleration[i, 0], acceleration[i, 1], acceleration[i, 2] = ax, ay, az


@kernel(lambda r: (r.uniform(20, 80, 10_000), r.uniform(20, 80, 10_000), r.uniform(0.2, 3, 10_000), np.zeros(10_000)))
def option_prices(spot, strike, years, out):
    rate, volatility = 0.02, 0.3
    for i in range(len(out)):
        spread = volatility * math.sqrt(years[i])
        d = (math.log(spot[i] / strike[i]) + (rate + 0.5 * volatility**2) * years[i]) / spread
        gain = spot[i] * 0.5 * math.erfc(-d / math.sqrt(2))
        out[i] = gain - strike[i] * math.exp(-rate * years[i]) * 0.5 * math.erfc((spread - d) / math.sqrt(2))


@kernel(lambda r: (r.normal(size=(100, 200)), np.zeros((100, 200))))
def softmax(x, out):
    for i in range(x.shape[0]):
        largest, total = x[i, 0], 0.0
        for j in range(x.shape[1]):
            largest = max(largest, x[i, j])
        for j in range(x.shape[1]):
            out[i, j] = np.exp(x[i, j] - largest)
            total += out[i, j]
        for j in range(x.shape[1]):
            out[i, j] /= total


@kernel(lambda r: (r.random(50_000), np.zeros(64, np.int64)))
def histogram(xs, counts):
    for x in xs:
        counts[int(x * len(counts))] += 1


@kernel(lambda r: (r.integers(0, 256, (200, 300, 3), np.uint8), np.zeros((200, 300), np.uint8)))
def grey(image, out):
    for i in range(image.shape[0]):
        for j in range(image.shape[1]):
            red, green, blue = np.int32(image[i, j, 0]), np.int32(image[i, j, 1]), np.int32(image[i, j, 2])
            out[i, j] = (77 * red + 150 * green + 29 * blue) >> 8


@kernel(lambda r: (r.integers(1, 1000, (100, 100)),))
def shortest_paths(d):
    n = len(d)
    for k in range(n):
        for i in range(n):
            for j in range(n):
                if d[i, k] + d[k, j] < d[i, j]:
                    d[i, j] = d[i, k] + d[k, j]


@kernel(lambda r: (*r.integers(0, 4, (2, 400), np.uint8), np.zeros((401, 401), np.int64)))
def edit_distance(s, t, table):
    for i in range(len(s) + 1):
        table[i, 0] = i
    for j in range(len(t) + 1):
        table[0, j] = j
    for i in range(1, len(s) + 1):
        for j in range(1, len(t) + 1):
            cost = 0 if s[i - 1] == t[j - 1] else 1
            table[i, j] = min(table[i - 1, j] + 1, table[i, j - 1] + 1, table[i - 1, j - 1] + cost)
    return table[-1, -1]


@kernel(lambda r: (np.ones(200_000, np.bool_),))
def sieve(is_prime):
    count = 0
    for n in range(2, len(is_prime)):
        if is_prime[n]:
            count += 1
            for multiple in range(n * n, len(is_prime), n):
                is_prime[multiple] = False
    return count


@kernel(lambda r: (r.random(1500),))
def insertion_sort(xs):
    for i in range(1, len(xs)):
        x, j = xs[i], i - 1
        while j >= 0 and xs[j] > x:
            xs[j + 1] = xs[j]
            j -= 1
        xs[j + 1] = x


@kernel(lambda r: (np.sort(r.random(10_000)), r.random(10_000), np.zeros(10_000, np.int64)))
def binary_searches(table, keys, out):
    for i, key in enumerate(keys):
        low, high = 0, len(table)
        while low < high:
            middle = (low + high) // 2
            if table[middle] < key:
                low = middle + 1
            else:
                high = middle
        out[i] = low


@kernel(lambda r: (np.arange(0, 40_001, 10), r.integers(0, 4000, 40_000), r.random(40_000), *r.random((2, 4000))))
def sparse_product(starts, columns, values, x, y):
    for row in range(len(y)):
        total = 0.0
        for k in range(starts[row], starts[row + 1]):
            total += values[k] * x[columns[k]]
        y[row] = total


@kernel(lambda r: (10_000,))
def collatz(limit):
    longest = 0
    for start in range(1, limit):
        n, steps = start, 0
        while n != 1:
            n = n // 2 if n % 2 == 0 else 3 * n + 1
            steps += 1
        longest = max(longest, steps)
    return longest


@kernel(lambda r: (r.normal(size=30_000), np.zeros(30_000), 0.5))
def keep_above(xs, out, threshold):
    count = 0
    for x in xs:
        if x > threshold:
            out[count] = x
            count += 1
    return count
