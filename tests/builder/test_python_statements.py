"""Python's own statements in a recipe give what they seem to say, or are refused at their line.

Each case is run by `exec`, so that no source is to be had. The line that must be blamed ends in `#!`.
"""

import textwrap

import pytest

import lowtide
from lowtide import cmm

HELPERS = """import collections, contextlib, enum, itertools, types; from lowtide import *
def returns_early(b, x):
    with b.if_(x < 0):
        return 0
    return x

def counts(b, n):
    count = 0
    with b.for_range(n):
        count += 1
    return count

def repeat(b, n, body):
    with b.for_range(n) as i:
        body(i)

@contextlib.contextmanager
def unless(b, condition):
    with b.if_(~condition):
        yield

class Generator:
    def __init__(self, b):
        self.b, self.labels, self.scope = b, 0, {}

    def choose(self, x, limits, result):
        b, emitted, first, value = self.b, 0, True, x
        for limit in limits:
            with b.if_(x < limit) if first else b.elif_(lambda: x < limit):
                value = b.const(limit, i64)
                self.labels += 1
                self.scope["last"] = emitted
                first, emitted = False, emitted + 1
                b.at("source", emitted)
                result.set(value + self.labels)
        assert emitted == len(limits) and first is False and isinstance(emitted, int)
        return emitted

    def when(self, condition, then, otherwise=None):
        with self.b.if_(condition):
            then()
            if otherwise is None:
                return
        with self.b.else_():
            return otherwise()

class Tally:
    count = 0

    def bump(self):
        self.count += 1
        return self.count

Mode = enum.Enum("Mode", "A B")
Pair = collections.namedtuple("Pair", "x y")
SEEN = set()
"""
LOOP = "head, done = b.block(), b.block()\nb.jump(head)\nb.enter(head)\n"

REFUSED = {
    "a constant in a branch": "with b.if_(n < 0):\n n = 0 #!\nb.ret(n)",
    "a value in a branch": "m = n + 1\nwith b.if_(n < 0):\n n = m #!\nb.ret(n)",
    "a variable in a branch": "s, t = b.var(0), b.var(1)\nwith b.if_(n < 0):\n s = t #!\ns.set(2)\nb.ret(t)",
    "each arm": "with b.if_(n < 0):\n r = 1\nwith b.else_():\n r = 2 #!\nb.ret(r)",
    "the other arm": "k = 1\nwith b.if_(n < 0):\n k = 2 #!\nwith b.else_():\n b.ret(k)\nb.ret(0)",
    "a case": "k = 1\nwith b.switch(n):\n with b.case(1):\n  k = 2 #!\n with b.case(2):\n  b.ret(k)\nb.ret(0)",
    "a catch": "k = 1\nwith b.try_():\n b.throw(n)\nwith b.catch():\n k = 2 #!\nb.ret(k)",
    "a tuple": "x, y = b.var(0), b.var(1)\nwith b.for_range(n):\n x, y = y, x + y #!\nb.ret(0)",
    "a tuple in one name": "best = 0, 1\nwith b.if_(n < 0):\n best = 2, 3 #!\nb.ret(best[1])",
    "a sum that is carried": "s, t = b.var(0), b.var(0)\nwith b.for_range(n) as i:\n s = s + i #!\n t += s\nb.ret(t)",
    "a parameter that is carried": "with b.while_(True):\n n -= 1 #!\n with b.if_(n < 0):\n  b.ret(n)",
    "a counter": "k = 0\nwith b.for_range(n) as i, b.if_(i > 3):\n k += 1 #!\nb.ret(k)",
    "a counter in its loop": "k, t = 0, b.var(0)\nwith b.for_range(n):\n t += k\n k += 1 #!\nb.ret(t)",
    "the previous value": "p, t = 0, b.var(0)\nwith b.for_range(n) as i:\n t += p\n p = i #!\nb.ret(t)",
    "arithmetic on a counter": "k = 0\nwith b.for_range(n):\n k += 1 #!\nb.ret(int(0.5 * k + 1))",
    "an index": "k = 0\nwith b.if_(n < 0):\n k = 1 #!\nb.ret([5, 6][k])",
    "a float": "k = 1.0\nwith b.for_range(n):\n k *= 2 #!\nb.ret(b.var(k).to(i64))",
    "a flag": "found = False\nwith b.if_(n == 3):\n found = True #!\nb.ret(b.select(found, 1, 0))",
    "a flag that Python tests": "found = False\nwith b.if_(n == 3):\n found = True #!\nb.ret(1 if found else 0)",
    "a flag's identity": "found = False\nwith b.if_(n == 3):\n found = True #!\nb.ret(1 if found is True else 0)",
    "a flag set twice": "f = False\nfor k in 1, 2:\n with b.if_(n == k):\n  f = True #!\nb.ret(b.var(f).to(i64))",
    "a loop's flag": "go = True\nwith b.while_(lambda: go):\n go = False #!\nb.ret(0)",
    "text": "sign = '+'\nwith b.if_(n < 0):\n sign = '-' #!\nb.var(sign)\nb.ret(0)",
    "None": "m = None\nwith b.if_(n < 0):\n m = n #!\nb.ret(m)",
    "a global": "global g\ng = 0\nwith b.if_(n < 0):\n g = 1 #!\nb.ret(g)",
    "an attribute": "s = types.SimpleNamespace(k=0)\nwith b.for_range(n):\n s.k += 1 #!\nb.ret(s.k)",
    "an item": "ks = [0, 0]\nwith b.if_(n < 0):\n ks[1] = 1 #!\nb.ret(ks[1])",
    "an item of an item": "ks = [[0]]\nwith b.if_(n < 0):\n ks[0][0] = n #!\nb.ret(ks[0][0])",
    "a carried item": "d, t = {'s': n}, b.var(0)\nwith b.for_range(n):\n d['s'] *= 2 #!\n t += d['s']\nb.ret(t)",
    "a nonlocal": "k = 0\ndef bump():\n nonlocal k\n k += 1 #!\nwith b.for_range(n):\n bump()\nb.ret(k)",
    "a callback": "k = 0\ndef bump(i):\n nonlocal k\n k += 1 #!\nrepeat(b, n, bump)\nb.ret(k)",
    "the user's own statement": "with unless(b, n > 0):\n n = 0 #!\nb.ret(n)",
    "a second name": "x = b.var(n)\nt = x #!\nx += 1\nb.ret(t)",
    "the last index": "with b.for_range(n) as i:\n last = i #!\nb.ret(last)",
    "a list that grows": "ks = []\nwith b.if_(n < 0): #!\n ks.append(1)\nb.ret(len(ks))",
    "a list of results": "ks = []\nwith b.for_range(n) as i: #!\n ks += [i * 2]\nks.append(1)\nb.ret(sum(ks))",
    "a whole list": "ks = [1, 2]\nwith b.if_(n < 0):\n ks = [3, 4] #!\nb.ret(ks[0])",
    "bytes": "sign = b'+'\nwith b.if_(n < 0):\n sign = b'-' #!\nb.var(sign)\nb.ret(0)",
    "an item of a buffer": "ks = bytearray(2)\nwith b.for_range(n):\n ks[0] += 1 #!\nb.ret(0)",
    "a set": "seen = set()\nwith b.if_(n < 0): #!\n seen.add('minus')\nb.ret(int('minus' in seen))",
    "a global set": "with b.for_range(n) as i: #!\n SEEN.add(i)\nb.ret(len(SEEN))",
    "a set's union": "seen = {1}\nwith b.if_(n < 0): #!\n seen |= {2}\nb.ret(len(seen))",
    "a set that shrinks": "left = {1, 2}\nwith b.if_(n < 0): #!\n left.discard(1)\nb.ret(len(left))",
    "a set in a callback": "seen = set()\nrepeat(b, n, lambda i: seen.add(i)) #!\nb.ret(len(seen))",
    "a new key": "d = {}\nwith b.if_(n < 0): #!\n d['k'] = 1\nb.ret(d.get('k', 0))",
    "a tally": "d = collections.Counter()\nwith b.for_range(n): #!\n d['k'] += 1\nb.ret(d['k'])",
    "an update": "d = {'k': 0}\nwith b.if_(n < 0): #!\n d.update(k=1)\nb.ret(d['k'])",
    "a deleted key": "d = {'k': 0}\nwith b.if_(n < 0): #!\n del d['k']\nb.ret(len(d))",
    "an attribute's list": "s = types.SimpleNamespace(ks=[])\nwith b.if_(n < 0): #!\n s.ks.append(1)\nb.ret(len(s.ks))",
    "a row": "rows = [[], []]\nwith b.if_(n < 0): #!\n rows[0].append(1)\nb.ret(len(rows[0]))",
    "a list that shrinks": "ks = [1, 2]\nwith b.if_(n < 0): #!\n ks.pop()\nb.ret(ks[-1])",
    "a list that is reversed": "ks = [1, 2]\nwith b.if_(n < 0): #!\n ks.reverse()\nb.ret(ks[0])",
    "a list in its loop": "ks, t = [], b.var(0)\nwith b.for_range(n): #!\n t += len(ks)\n ks.append(1)\nb.ret(t)",
    "a queue": "q, t = collections.deque([1, 2]), b.var(0)\nwith b.for_range(n): #!\n t += q.popleft()\nb.ret(t)",
    "an iterator": "ks, t = iter(range(9)), b.var(0)\nwith b.for_range(n): #!\n t += next(ks)\nb.ret(t)",
    "an enum": "m = Mode.A\nwith b.if_(n < 0):\n m = Mode.B #!\nb.ret(int(m is Mode.B))",
    "an enum in an object": "s = types.SimpleNamespace(m=Mode.A)\nwith b.if_(n < 0):\n s.m = Mode.B #!\nb.ret(0)",
    "a state machine": "m, t = Mode.A, b.var(0)\nwith b.for_range(n):\n t += m.value\n m = Mode.B #!\nb.ret(t)",
    "a function": "pick = b.min\nwith b.if_(n < 0):\n pick = b.max #!\nb.ret(pick(n, 1))",
    "a lambda": "g = abs\nwith b.if_(n < 0):\n g = lambda x: x #!\nb.ret(g(n))",
    "compared text": "sign = '+'\nwith b.if_(n < 0):\n sign = '-' #!\nb.ret(int(sign.strip() == '-'))",
    "text's length": "text = ''\nwith b.for_range(n):\n text += '*' #!\nb.ret(len(text))",
    "text as a key": "k = 'a'\nwith b.if_(n < 0):\n k = 'b' #!\nb.ret({'a': 1, 'b': 2}[k])",
    "a letter's code": "k = 'a'\nwith b.if_(n < 0):\n k = 'b' #!\nb.ret(ord(k))",
    "text in its loop": "sep = ''\nwith b.for_range(n) as i:\n b.var(sep)\n sep = ', ' #!\nb.ret(0)",
    "a named tuple": "p = Pair(0, 0)\nwith b.if_(n < 0):\n p = Pair(1, 2) #!\nb.ret(p.x)",
    "a whole dict": "d = {'k': 0}\nwith b.if_(n < 0):\n d = {'k': 1} #!\nb.ret(d['k'])",
    "a longer tuple": "ks = ()\nwith b.for_range(n):\n ks += (1,) #!\nb.ret(len(ks))",
    "a complex number": "z = 0j\nwith b.if_(n < 0):\n z = 1j #!\nb.ret(int(z.imag))",
    "a test for None": "m = None\nwith b.if_(n < 0):\n m = 1 #!\nb.ret(0 if m is None else 1)",
    "back to None": "m = 1\nwith b.if_(n < 0):\n m = None #!\nb.ret(0 if m is None else 1)",
    "an attribute of None": "s = types.SimpleNamespace(k=None)\nwith b.if_(n < 0):\n s.k = 1 #!\nb.ret(s.k)",
    "a printed counter": "k = 0\nwith b.for_range(n):\n k += 1 #!\ngetattr(b, 'put', b.print)(f'{k}!')\nb.ret(0)",
    "a formatted value": "b.var(f'n is {n}') #!\nb.ret(0)",
    "a look-up": "prices = {1: 10}\nb.ret(prices.get(n, 0)) #!",
    "a look-up in a display": "b.ret({1: 10, 2: 20}.get(n, 0)) #!",
    "a member": "b.ret(b.select(n in {1, 2}, 1, 0)) #!",
    "a counter in plain blocks": f"k = 0\n{LOOP}k += 1 #!\nb.branch(n < 0, head, done)\nb.enter(done)\nb.ret(k)",
    "a value in plain blocks": f"{LOOP}n -= 1 #!\nb.branch(n > 0, head, done)\nb.enter(done)\nb.ret(0)",
    "a test in plain blocks": (
        f"k, turn = 0, b.block()\n{LOOP}b.branch(n > k, turn, done)\nb.enter(turn)\nk = 5 #!\nb.jump(head)\n"
        "b.enter(done)\nb.ret(0)"
    ),
    "a set on the statement's line": "seen = set()\nwith b.if_(n < 0): seen.add(1) #!\nb.ret(len(seen))",
    "a method": "t = Tally()\nwith b.if_(n < 0): #!\n t.bump()\nb.ret(t.count)",
    "an item of a nested dict": "d = {'a': {'k': 0}}\nwith b.if_(n < 0):\n d['a']['k'] = 1 #!\nb.ret(d['a']['k'])",
    "a list of pairs": "ps = []\nwith b.if_(n < 0): #!\n ps.append((1, 2))\nb.ret(len(ps))",
    "no parentheses": "with b.for_range(n):\n b.break_ #!\nb.ret(0)",
    "a chain of names": "x = y = b.var(0) #!\nx += 1\nb.ret(y)",
    "a repeated variable": "xs = [b.var(0)] * 2\nxs[0] += 1 #!\nb.ret(xs[1])",
    "return": "with b.if_(n < 0):\n b.ret(0)\n return #!\nb.ret(1)",
    "return from a loop": "def f():\n with b.for_range(n) as i:\n  with b.if_(i > 2):\n   return #!\nf()\nb.ret(0)",
    "return in a nested helper": "def f(x):\n with b.if_(x < 0):\n  return 0 #!\n return x\nb.ret(f(n))",
    "break": "s = b.var(0)\nfor k in range(4):\n with b.if_(n == k):\n  break #!\n s += 1\nb.ret(s)",
    "continue": "s = b.var(0)\nfor k in range(4):\n with b.if_(n == k):\n  continue #!\n s += 1\nb.ret(s)",
    "break from while": "while True:\n with b.if_(n == 1):\n  break #!\n n.type\nb.ret(0)",
    "is": "with b.if_(n is None): #!\n b.ret(1)\nb.ret(0)",
    "is in a lambda": "with b.while_(lambda: n is not None): #!\n b.ret(1)\nb.ret(0)",
    "in": "with b.if_(n in {1, 2}): #!\n b.ret(1)\nb.ret(0)",
}

# Each with what it gives for 5.
ACCEPTED = {
    "temporaries": ("r = b.var(0)\nt = 1\nwith b.if_(n > 0):\n t = 7\n r.set(t)\nt = 2\nb.ret(r + t)", 9),
    "a loop's temporaries": (
        "s, t = b.var(0), n\nfor _ in range(2):\n with b.for_range(t := n) as i:\n  t = i * 2\n  s += t\nb.ret(s)",
        40,
    ),
    "unrolling": (
        "s, k = b.var(0), 9\nwith b.for_range(n):\n for k in range(3):\n  s += k\nb.ret(s)",
        15,
    ),
    "a balanced depth": (
        "s, depth = b.var(0), 1\nwith b.for_range(n):\n depth += 1\n s += depth\n depth -= 1\nb.ret(s + depth)",
        11,
    ),
    "a step": (
        "s, k = b.var(0), 2\nwith b.for_range(n):\n k += 0\n with b.for_range(0, n, k):\n  s += 1\nb.ret(s)",
        15,
    ),
    "statistics": ("k, log = 0, []\nwith b.for_range(n):\n k += 1\n log.append(f'{k:02}' * k)\nb.ret(len(log[0]))", 2),
    "names and trees": ("node = [1, [2]]\nwith b.if_(n > 0):\n node = node[1]\nb.ret(node[0])", 2),
    "a stack": (
        "s, ks = b.var(0), []\nwith b.for_range(n) as i:\n ks.append(i)\n s += ks.pop()\nb.ret(s + len(ks))",
        10,
    ),
    "a record of cases": (
        "ks = []\nwith b.switch(n):\n for k in range(9):\n  with b.case(k):\n   ks.append(k)\n   b.ret(k)\n"
        "b.ret(len(ks))",
        5,
    ),
    "a list on the only way on": (
        "ks = []\nwith b.if_(n > 0):\n ks.append(-n)\nwith b.else_():\n b.trap()\nb.ret(*ks)",
        -5,
    ),
    "plain blocks in a row": (
        "m, blocks = n + 1, [b.block() for _ in range(3)]\nb.jump(blocks[0])\nfor k in range(2):\n b.enter(blocks[k])\n"
        " n = m if k else 2\n m = m + n\n b.jump(blocks[k + 1])\nb.enter(blocks[2])\nb.ret(n + m)",
        24,
    ),
    "a generator's place in a program": (
        "s, pc, blocks = b.var(0), 0, [b.block() for _ in range(3)]\nb.jump(blocks[0])\nwhile pc < 2:\n"
        " b.enter(blocks[pc])\n s += pc + 1\n pc += 1\n b.branch(s < n, blocks[0], blocks[pc])\nb.enter(blocks[pc])\n"
        "b.ret(s)",
        7,
    ),
    "a temporary in plain blocks": (
        f"s, k = b.var(0), 9\n{LOOP}k = 2\ns += k\nb.branch(s < n, head, done)\nb.enter(done)\nb.ret(s + k)",
        8,
    ),
    "a memo": (
        "s, slots = b.var(0), {}\nfor name in 'aba':\n with b.if_(n > 0):\n  if name not in slots:\n"
        "   slots[name] = len(slots) + 1\n  s += slots[name]\nb.ret(s)",
        4,
    ),
    "a scope": (
        "env = {'x': n}\nwith b.for_range(n) as i:\n env['i'], env['t'] = i, b.var(0)\n"
        "with b.if_(n > 0):\n env['k'] = 3\nb.ret(env['x'])",
        5,
    ),
    "labels": (
        "ids, name = itertools.count(), 'a'\nwith b.for_range(n):\n name = f'{name}{next(ids)}'\nb.name(name, n)\n"
        "b.ret(next(ids))",
        1,
    ),
    "a function for each arm": (
        "s = b.var(0)\nfor k in 1, 2:\n with b.if_(n > k):\n  g, m = (lambda: k), Mode(k)\n  s += g() * m.value\n"
        "b.ret(s)",
        5,
    ),
    "an object's own counter": (
        "s, t = b.var(0), Tally()\nwith b.if_(n > 0):\n t.bump()\nwith b.if_(n > 1):\n s += t.bump()\nb.ret(s)",
        2,
    ),
    "values as keys": ("names = {n: 1}\nnames[-n] = 2\nb.ret(names[n] + names.get(n + 1, 2))", 3),
    "the only way on": ("with b.if_(n > 0):\n n = n * 2\nwith b.else_():\n b.ret(0)\nb.ret(n)", 10),
    "a chosen variable": ("x = b.var(n)\nt = x\nt += 1\nb.ret(x)", 6),
    "a return that skips nothing": ("with b.if_(n < 0):\n b.ret(1)\nwith b.else_():\n return b.ret(2)", 2),
    "a break inside": ("s = b.var(0)\nwith b.if_(n > 0):\n for k in range(9):\n  s += 1\n  break\nb.ret(s)", 1),
    "an exit stack": (
        "with contextlib.ExitStack() as stack:\n for k in range(3):\n  stack.enter_context(b.if_(n > k))\n b.ret(k)\n"
        "b.ret(0)",
        2,
    ),
    "a generator's own names": ("r = b.var(0)\nGenerator(b).choose(n, [3, 6, 9], r)\nb.ret(r)", 8),
    "a generator's own returns": (
        "g, r = Generator(b), b.var(0)\ng.when(n > 0, lambda: r.set(1))\n"
        "g.when(n > 9, lambda: r.set(2), lambda: r.set(r + 3))\nb.ret(r)",
        4,
    ),
}


def build(module: lowtide.Module, body: str, signature: str = "n: i64") -> None:
    scope: dict = {}
    exec(compile(HELPERS, "<helpers>", "exec"), scope)
    exec(compile(f"def f(b, {signature}) -> i64:\n{textwrap.indent(body, ' ')}", "<recipe>", "exec"), scope)
    module.function(scope["f"])


@pytest.fixture(params=[lowtide.Module, cmm.Module], ids=["plain", "cmm"])
def module(request: pytest.FixtureRequest) -> lowtide.Module:
    return request.param()


@pytest.mark.parametrize("case", REFUSED)
def test_what_would_mislead_is_refused_at_its_line(module: lowtide.Module, case: str) -> None:
    line = next(number for number, text in enumerate(REFUSED[case].splitlines(), 2) if text.endswith("#!"))
    with pytest.raises(lowtide.Error, match=f"^<recipe>:{line}:.* write `"):
        build(module, REFUSED[case])


@pytest.mark.parametrize(("helper", "line"), [("returns_early", 4), ("counts", 10)])
def test_a_helper_that_takes_the_builder_is_checked(module: lowtide.Module, helper: str, line: int) -> None:
    with pytest.raises(lowtide.Error, match=f"^<helpers>:{line}:"):
        build(module, f"b.ret({helper}(b, n))")


@pytest.mark.parametrize("case", ACCEPTED)
def test_rebinding_that_misleads_no_one_is_left_alone(case: str) -> None:
    module, (body, expected) = lowtide.Module(), ACCEPTED[case]
    build(module, body)
    assert lowtide.jit(module, level=0).f(5) == expected


@pytest.mark.parametrize(("old", "value"), [("n", "0"), ("n", "m"), ("1", "2")])
def test_what_a_plain_block_rebinds_is_refused_after_a_join(module: lowtide.Module, old: str, value: str) -> None:
    opening = f"k, m, yes, join = {old}, -n, b.block(), b.block()\nb.branch(n < 0, yes, join)\nb.enter(yes)\n"
    with pytest.raises(lowtide.Error, match="<recipe>:8:.*not computed on every path to here: make a `var`"):
        build(module, f"{opening}k = {value}\nb.jump(join)\nb.enter(join)\nb.ret(k)")


def test_plain_values_are_put_back(module: lowtide.Module) -> None:
    count, state = 0, {"seen": False}

    @module.function
    def f(b, n: lowtide.i64):
        nonlocal count
        with b.for_range(n):
            count += 1
            state["seen"] = True

    assert (type(count), count) == (int, 1) and state["seen"] is True


def test_under_define_only_values_are_watched(module: lowtide.Module) -> None:
    slots = 0
    with module.define(module.declare("f", lowtide.i64, [lowtide.i64])) as b:
        with b.if_(b.parameters[0] > 0):
            slots += 1
        b.ret(slots)
    with pytest.raises(lowtide.Error, match="Python assigns to `x` once"):
        with module.define(module.declare("g", lowtide.i64, [lowtide.i64])) as b:
            [x] = b.parameters
            with b.if_(x < 0):
                x = 0
            b.ret(x)


@pytest.mark.parametrize("swap", ["p[n], p[n + 1] = p[n + 1], p[n]", "t = p[0]\np[0] = p[n]\np[n] = t"])
def test_structs_are_not_swapped_by_reference(swap: str) -> None:
    signature = "p: Array[Struct('Point', x=i64)], n: i64"
    with pytest.raises(lowtide.Error, match=r"overwritten since it was named: copy it first, with `.get\(\)`"):
        build(lowtide.Module(), f"{swap}\nb.ret(0)", signature)
    module = lowtide.Module()
    build(module, "p[0], p[n] = p[n].get(), p[0].get()\nt = p[0]\np[2] = t\np[3] = p[2]\nb.ret(p[3].x)", signature)
    numpy = pytest.importorskip("numpy")
    assert lowtide.jit(module).f(numpy.array([(5,), (6,), (0,), (0,)], [("x", "i8")]), 1) == 6


def test_numpys_numbers_are_watched_too(module: lowtide.Module) -> None:
    pytest.importorskip("numpy")
    with pytest.raises(lowtide.Error, match="<recipe>:5:.*assigns to `k` once"):
        build(module, "import numpy\nk = numpy.int64(1)\nwith b.for_range(n):\n k *= 2\nb.ret(k)")


def test_numpys_arrays_are_watched_too(module: lowtide.Module) -> None:
    pytest.importorskip("numpy")
    with pytest.raises(lowtide.Error, match="assigns to `a` once"):
        build(module, "import numpy\na = numpy.zeros(3)\nwith b.for_range(n):\n a += 1\nb.ret(0)")


def test_a_result_is_not_pythons_is(module: lowtide.Module) -> None:
    with pytest.raises(lowtide.Error, match="write `x == None`"):

        @module.function
        def is_null(b, p: lowtide.ptr) -> lowtide.boolean:
            b.ret(p is None)


def test_a_pointer_is_not_tested_by_pythons_if() -> None:
    with pytest.raises(lowtide.Error, match="<recipe>:2:.*write `x == None`"):
        build(lowtide.Module(), "if p is None:\n b.ret(0)\nb.ret(p[0])", "p: Pointer[i64]")


def test_text_is_not_compared_by_address(module: lowtide.Module) -> None:
    with pytest.raises(lowtide.Error, match=r"<recipe>:2:.*`strcmp\(x, y\) != 0`"):
        build(module, "b.ret(('abc' != text).to(i64))", "text: Pointer[Const[u8]]")


def test_a_default_is_refused(module: lowtide.Module) -> None:
    with pytest.raises(lowtide.Error, match="the parameter 'k' cannot have a default"):
        build(module, "b.ret(n)", "n: i64, k: i64 = 3")
