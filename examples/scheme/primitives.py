"""Scheme's values, and the procedures that are compiled in line. False is None."""

import operator

import lowtide
from lowtide import Signature, f64, i64
from lowtide.cmm import Array, Continuation, Immediate, Object, Record, String, Tail

Number, Nil, Truth = Immediate("Number", value=i64), Immediate("Nil"), Immediate("True")
Pair = Record("Pair", car=Object, cdr=Object)
Symbol = Record("Symbol", name=String)
Closure = Record("Procedure", code=lowtide.ptr, arity=i64, captured=Tail[Object])
Box = Record("Box", value=Object)  # for a variable that is assigned to
Vector = Array[Object]


def code_type(arity: int) -> Signature:
    return Signature(Object, [Closure, *[Object] * arity], convention="tail")


def integer(x):
    return x.to(Number).value


def truth(b, condition):
    return b.select(condition, b.new(Truth), None)


def arithmetic(operate):
    return lambda b, x, y: b.new(Number, value=operate(b, integer(x), integer(y)))


def multiply(b, x, y):
    """A product that would wrap round is replaced by one that is merely too large for a Number."""
    return b.select(abs(x.to(f64) * y.to(f64)) < 2.0**62, x * y, 2**62)


def comparison(compare):
    return lambda b, x, y: truth(b, compare(integer(x), integer(y)))


def predicate(type_):
    return lambda b, x: truth(b, b.is_(x, type_))


def make_vector(b, length, fill):
    vector = b.new(Vector, integer(length))
    with b.for_range(vector.length) as at:
        vector[at] = fill
    return vector


def outcome(b, given):
    value, rest = given
    return b.new(Pair, car=value, cdr=rest)


# Each takes the builder and the arguments. One that gives Python's None gives false.
PRIMITIVES = {
    "+": arithmetic(lambda b, x, y: x + y),
    "-": arithmetic(lambda b, x, y: x - y),
    "*": arithmetic(multiply),
    "quotient": arithmetic(lambda b, x, y: b.quotient(x, y)),
    "remainder": arithmetic(lambda b, x, y: b.remainder(x, y)),
    "=": comparison(operator.eq),
    "<": comparison(operator.lt),
    ">": comparison(operator.gt),
    "<=": comparison(operator.le),
    ">=": comparison(operator.ge),
    "eq?": lambda b, x, y: truth(b, x == y),
    "not": lambda b, x: truth(b, ~x.to(lowtide.boolean)),
    "null?": lambda b, x: truth(b, x == b.new(Nil)),
    "number?": predicate(Number),
    "pair?": predicate(Pair),
    "symbol?": predicate(Symbol),
    "string?": predicate(String),
    "vector?": predicate(Vector),
    "cons": lambda b, x, y: b.new(Pair, car=x, cdr=y),
    "car": lambda b, x: x.to(Pair).car,
    "cdr": lambda b, x: x.to(Pair).cdr,
    "set-car!": lambda b, x, y: operator.setitem(x.to(Pair), "car", y),
    "set-cdr!": lambda b, x, y: operator.setitem(x.to(Pair), "cdr", y),
    "make-vector": make_vector,
    "vector-length": lambda b, x: b.new(Number, value=x.to(Vector).length),
    "vector-ref": lambda b, x, at: x.to(Vector)[integer(at)],
    "vector-set!": lambda b, x, at, y: operator.setitem(x.to(Vector), integer(at), y),
    "symbol->string": lambda b, x: x.to(Symbol).name,
    "raise": lambda b, x: b.throw(x),
    "%put-number": lambda b, x: b.put(integer(x)),
    "%put-string": lambda b, x: b.put(x.to(String)),
    "%suspend": lambda b, x: b.suspend(x),
    "%resume": lambda b, rest, x: outcome(b, b.resume(rest.to(Continuation), x)),
}
