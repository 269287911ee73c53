"""Logarithms and powers of single numbers. Unlike the C library's, they are the same everywhere."""

from decimal import Context, Decimal

_DIGITS = Context(prec=20)


def log(x: float) -> float:
    return float(_DIGITS.ln(Decimal(x)))


def power(x: float, y: float) -> float:
    return float(_DIGITS.power(Decimal(x), Decimal(y)))
