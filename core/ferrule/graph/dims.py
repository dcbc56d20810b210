"""Dimensions: integers, or expressions over sizes that are known only when the model runs.

An expression is a polynomial in canonical form, so `2 * n + 2 == 2 * (n + 1)`. Its variables are symbols and
calls of plain integer functions, which cover whatever a polynomial cannot say.
"""

from __future__ import annotations

import itertools
import operator
import os
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, TypeAlias
from weakref import WeakValueDictionary

from ferrule.errors import InputError

UNBOUNDED = 2**31 - 1  # Exporters write this, or more, for "to the end".
_MOST_TERMS, _HIGHEST_POWER = 1024, 16  # Beyond these, a product is not multiplied out.
_SHALLOW = 32  # Calls that nest no deeper than this are worked out by recursion.
_LONGEST_TEXT = 200
_serials = itertools.count(1)
_remembered = lru_cache(maxsize=4096, typed=True)  # A network's layers repeat the same few sums.


class Symbol(NamedTuple):
    """An unknown integer. Only those read from a tensor's values are `signed`."""

    name: str
    serial: int = 0
    signed: bool = False

    def __str__(self) -> str:
        return self.name


class _Call(NamedTuple):
    function: Callable[..., int]
    arguments: tuple[Any, ...]
    signed: bool

    def __str__(self) -> str:
        return f"{self.function.__name__.lstrip('_')}({', '.join(map(str, self.arguments))})"


_Monomial: TypeAlias = frozenset[tuple[Symbol | _Call, int]]  # (variable, power) pairs
_CONSTANT: _Monomial = frozenset()
_existing: WeakValueDictionary[frozenset[tuple[_Monomial, int]], Expression] = WeakValueDictionary()
_registering = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_registering.acquire, after_in_parent=_registering.release, after_in_child=_registering.release
    )


class Expression:
    """A dimension that is not known yet. It supports + - * // and %, with integers and other expressions.

    Equal expressions are one object, which makes them quick to compare and to look up.
    """

    terms: dict[_Monomial, int]
    symbols: frozenset[Symbol]
    parts: list[Expression]  # The arguments of its calls.
    depth: int  # How deep those nest.
    variable: Symbol | _Call | None  # The one that it consists of, if it is nothing more.

    def __new__(cls, terms: dict[_Monomial, int]) -> Expression:
        key = frozenset(terms.items())
        if existing := _existing.get(key):
            return existing
        self = super().__new__(cls)
        variables = [variable for monomial in terms for variable, _ in monomial]
        alone = len(variables) == 1 and terms == {frozenset({(variables[0], 1)}): 1}
        self.terms, self.variable = terms, variables[0] if alone else None
        self.parts = [a for v in variables if type(v) is _Call for a in v.arguments if type(a) is Expression]
        self.depth = max([part.depth + 1 for part in self.parts], default=0)
        self.symbols = frozenset([v for v in variables if type(v) is Symbol]).union(*[p.symbols for p in self.parts])
        with _registering:
            return _existing.setdefault(key, self)

    def __reduce__(self) -> tuple[Any, ...]:
        return Expression, (self.terms,)

    def __add__(self, other: Dim) -> Dim:
        return _sum(self, other)

    def __mul__(self, other: Dim) -> Dim:
        return _product(self, other)

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> Dim:
        return self * -1

    def __sub__(self, other: Dim) -> Dim:
        return self + -other

    def __rsub__(self, other: Dim) -> Dim:
        return -self + other

    def __floordiv__(self, other: Dim) -> Dim:
        return _divide(self, other)

    def __rfloordiv__(self, other: Dim) -> Dim:
        return _divide(other, self)

    def __mod__(self, other: Dim) -> Dim:
        return self - self // other * other

    def __rmod__(self, other: Dim) -> Dim:
        return other - other // self * self

    def __repr__(self) -> str:
        return self._text

    @cached_property
    def _text(self) -> str:
        def term(monomial: _Monomial, factor: int) -> str:
            names = sorted(str(variable) for variable, power in monomial for _ in range(power))
            return "*".join(names if factor == 1 and names else [str(factor), *names])

        if self.depth > _SHALLOW:
            return "..."
        ordered = sorted(self.terms.items(), key=lambda item: -len(item[0]))
        text = " + ".join(itertools.starmap(term, ordered)).replace("+ -", "- ")
        return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}..."


Dim: TypeAlias = int | Expression
Shape: TypeAlias = tuple[Dim, ...]


def _terms(dim: Dim) -> dict[_Monomial, int]:
    return dim.terms if isinstance(dim, Expression) else {_CONSTANT: operator.index(dim)}


def _polynomial(terms: Mapping[_Monomial, int]) -> Dim:
    kept = {monomial: factor for monomial, factor in terms.items() if factor}
    return Expression(kept) if kept.keys() - {_CONSTANT} else kept.get(_CONSTANT, 0)


@_remembered
def _sum(a: Expression, b: Dim) -> Dim:
    total = Counter(a.terms)
    total.update(_terms(b))
    return _polynomial(total)


@_remembered
def _product(a: Expression, b: Dim) -> Dim:
    if isinstance(b, Expression) and _is_unwieldy(a, b):
        return derived(_times, a, b, signed=not (non_negative(a) and non_negative(b)))
    total: Counter[_Monomial] = Counter()
    for (left, x), (right, y) in itertools.product(a.terms.items(), _terms(b).items()):
        total[frozenset((Counter(dict(left)) + Counter(dict(right))).items())] += x * y
    return _polynomial(total)


def _is_unwieldy(a: Expression, b: Expression) -> bool:
    powers = (power for monomial in (*a.terms, *b.terms) for _, power in monomial)
    return len(a.terms) * len(b.terms) > _MOST_TERMS or max(powers) >= _HIGHEST_POWER


def _times(a: int, b: int) -> int:
    if abs(a * b) >= 2**63:
        raise OverflowError("it overflows")
    return a * b


def _of_variable(variable: Symbol | _Call) -> Expression:
    return Expression({frozenset({(variable, 1)}): 1})


def _as_variable(dim: Dim) -> Symbol | _Call | None:
    return dim.variable if isinstance(dim, Expression) else None


@_remembered
def _divide(top: Dim, bottom: Dim) -> Dim:
    if isinstance(bottom, Expression):
        return _divide_by_expression(top, bottom)
    if bottom < 0:
        return _divide(-top, -bottom)
    whole = _polynomial({monomial: factor // bottom for monomial, factor in _terms(top).items()})
    rest = top - whole * bottom
    if isinstance(rest, int):
        return whole
    offset = rest.terms.get(_CONSTANT, 0)
    match _as_variable(rest - offset):
        case _Call(operator.floordiv, (inner, int(divisor))):  # Strided layers in a row need one division.
            return whole + _divide(inner + offset * divisor, divisor * bottom)
    return whole + derived(operator.floordiv, rest, bottom, signed=not non_negative(rest))


def _divide_by_expression(top: Dim, bottom: Expression) -> Dim:
    if top == bottom:
        return 1
    if len(bottom.terms) == 1:
        [(divisor, scale)] = bottom.terms.items()
        powers = Counter(dict(divisor))
        quotient = _polynomial(
            {frozenset((Counter(dict(term)) - powers).items()): factor // scale for term, factor in _terms(top).items()}
        )
        if quotient * bottom == top:
            return quotient
    return derived(operator.floordiv, top, bottom, signed=not (non_negative(top) and non_negative(bottom)))


def named(name: str) -> Expression:
    """An unknown size that equals every other of the same name."""
    return _of_variable(Symbol(name))


def fresh(name: str = "?", signed: bool = False) -> Expression:
    """An unknown size that equals no other."""
    return _of_variable(Symbol(name, next(_serials), signed))


def as_symbol(dim: Dim) -> Symbol | None:
    """The symbol that `dim` consists of, if it is nothing more."""
    variable = _as_variable(dim)
    return variable if isinstance(variable, Symbol) else None


def symbols_in(values: Iterable[Any]) -> frozenset[Symbol]:
    """The symbols of every expression in `values`, nested tuples included."""
    found: set[Symbol] = set()
    for value in values:
        if isinstance(value, Expression):
            found |= value.symbols
        elif isinstance(value, tuple):
            found |= symbols_in(value)
    return frozenset(found)


def derived(function: Callable[..., int], *arguments: Any, signed: bool = False) -> Dim:
    """`function(*arguments)`, put off until every expression among the arguments is known."""
    if any(isinstance(argument, Expression) for argument in arguments):
        return _of_variable(_Call(function, arguments, signed))
    return function(*arguments)


def non_negative(dim: Dim) -> bool:
    """True if `dim` is certain to be zero or more."""
    if isinstance(dim, int):
        return dim >= 0
    return all(factor >= 0 and not any(v.signed for v, _ in monomial) for monomial, factor in _terms(dim).items())


def maximum(a: Dim, b: Dim) -> Dim:
    if non_negative(a - b):
        return a
    if non_negative(b - a):
        return b
    return derived(max, a, b, signed=not (non_negative(a) or non_negative(b)))


def minimum(a: Dim, b: Dim) -> Dim:
    if non_negative(b - a):
        return a
    if non_negative(a - b):
        return b
    return derived(min, a, b, signed=not (non_negative(a) and non_negative(b)))


def ceil_divide(a: Dim, b: Dim) -> Dim:
    """The quotient rounded up, for a positive `b`."""
    return (a + b - 1) // b


def product(dims: Iterable[Dim]) -> Dim:
    result: Dim = 1
    for dim in dims:
        result = result * dim
    return result


def _broadcast(*sizes: int) -> int:
    return next((size for size in sizes if size != 1), 1)


def broadcast(a: Dim, b: Dim) -> Dim:
    """The size of an axis along which sizes `a` and `b` are broadcast, given that they are compatible."""
    if a == b or b == 1:
        return a
    if a == 1:
        return b
    if isinstance(a, int) or isinstance(b, int):
        return a if isinstance(a, int) else b
    parts: set[Dim] = set()
    for dim in (a, b):
        call = _as_variable(dim)
        parts.update(call.arguments if isinstance(call, _Call) and call.function is _broadcast else [dim])
    return derived(_broadcast, *sorted(parts, key=id), signed=not all(map(non_negative, parts)))


class Sizes:
    """The values of symbols in one run. Each expression is evaluated once."""

    def __init__(self, values: Mapping[Symbol, int] | None = None) -> None:
        self.values = dict(values or {})
        self.memo: dict[Any, Any] = {}  # For whatever a backend works out from these sizes while it binds.
        self._known: dict[Expression, int] = {}

    def of(self, dim: Dim) -> int:
        if not isinstance(dim, Expression):
            return dim
        value = self._known.get(dim)
        if value is None:
            if dim.depth > _SHALLOW:
                self._work_out_parts(dim)
            value = 0
            for monomial, term in dim.terms.items():
                for variable, power in monomial:
                    term *= (self.values[variable] if type(variable) is Symbol else self._call(variable)) ** power
                value += term
            self._known[dim] = value
        return value

    def _work_out_parts(self, dim: Expression) -> None:
        """Innermost first, so that a long chain of layers needs no deep recursion."""
        unknown, waiting = set[Expression](), [dim]
        while waiting:
            parts = {part for part in waiting.pop().parts if part not in self._known} - unknown
            unknown |= parts
            waiting += parts
        for part in sorted(unknown, key=lambda each: each.depth):
            self.of(part)

    def shape(self, dims: Iterable[Dim]) -> tuple[int, ...]:
        return tuple([dim if type(dim) is int else self.of(dim) for dim in dims])

    def substitute(self, value: Any) -> Any:
        """`value` with every expression in it evaluated, nested tuples included."""
        if not isinstance(value, tuple):
            return self.of(value)
        return tuple([part if type(part) is int else self.substitute(part) for part in value])

    def _call(self, variable: Symbol | _Call) -> int:
        assert isinstance(variable, _Call)
        arguments = self.shape(variable.arguments)
        try:
            return variable.function(*arguments)
        except ArithmeticError as error:
            raise InputError(f"the size {variable} cannot be worked out from {list(arguments)}: {error}") from None


def fixed(dims: Iterable[Dim]) -> tuple[int, ...]:
    """`dims` as integers, for callers who know that none is an expression."""
    return tuple([operator.index(dim) for dim in dims])  # type: ignore[arg-type]
