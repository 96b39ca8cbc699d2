"""Numbers as a person writes them."""

import re
from decimal import Decimal

# Beyond these, an exponent is easier to read than a row of zeros.
SMALLEST_PLAIN, LARGEST_PLAIN = 1e-9, 1e15
_GROUPED_OR_EXPONENT = re.compile(r"\b\d{1,3}(,\d{3})+\b|\b\d(\.\d+)?e[-+]\d\d\b")


def written(
    value: float,
    n_digits: int = 10,
    *,
    signed: bool = False,
    grouped: bool = True,
    padded: bool = False,
) -> str:
    """To `n_digits` significant ones. Only if `padded` do zeros at the end make up that number.

    >>> written(95_123.4, 3), written(0.00002, signed=True), written(0.5, 3, padded=True)
    ('95,100', '+0.00002', '0.500')
    """
    sign = "+" * signed
    short = f"{value:{sign}{'#' * padded}.{n_digits}g}"
    if not SMALLEST_PLAIN <= abs(value) < LARGEST_PLAIN:
        return short
    return f"{Decimal(short):{sign}{',' * grouped}f}"


def with_bare_numbers(text: str) -> str:
    """So that a name matches however its numbers are written.

    >>> with_bare_numbers("above 1e-05, up to 95,100.5")
    'above 0.00001, up to 95100.5'
    """
    return _GROUPED_OR_EXPONENT.sub(lambda found: f"{Decimal(found[0].replace(',', '')):f}", text)
