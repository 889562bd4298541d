"""A compiled scanner for clean rows of numbers, which releases the GIL.

Parsing text takes far longer than scoring it. The scanner gives the same bits as `float`, and
declines any text about which it is not sure.
"""

from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from .._arrays import Floats
from .._jit import kernel

_MAX_EXPONENT = 250
_NEWLINE, _SPACE, _TAB, _HASH, _PLUS, _MINUS, _POINT, _ZERO, _NINE, _D, _E = b"\n \t#+-.09de"
_LOWER_CASE = 32


def _powers_of_ten() -> Floats:
    """Each power as a sum of two floats, good to 106 bits."""
    powers = (Fraction(10) ** k for k in range(-_MAX_EXPONENT, _MAX_EXPONENT + 1))
    return np.array([(float(power), float(power - Fraction(float(power)))) for power in powers])


_POWERS = _powers_of_ten()


def scan(text: str, width: int, separator: str | None) -> Floats | None:
    """The numbers in rows of ``width``, flat; None if the text holds anything else."""
    codes = np.frombuffer(text.encode() + b"\n", np.uint8)
    values = np.empty(codes.size // 2 + 1)
    count = _scan(codes, width, ord(separator or " "), _POWERS, values)
    return values[:count] if count >= 0 else None


@kernel
def _scan(codes: NDArray[np.uint8], width: int, mark: int, powers: Floats, out: Floats) -> int:
    # The last code is a newline, which ends every inner loop. Unsigned indices need no wrapping.
    one = np.uint64(1)
    i, end = np.uint64(0), np.uint64(codes.size)
    count = in_row = marks = 0
    while i < end:
        code = codes[i]
        if code == _SPACE or code == _TAB:  # noqa: SIM109
            i += one
            continue
        if code == _HASH:
            while codes[i] != _NEWLINE:
                i += one
            continue
        if code == _NEWLINE or code == mark:  # noqa: SIM109
            if code == _NEWLINE:
                if in_row != width and in_row != 0:
                    return -1
                in_row = marks = 0
            else:
                marks += 1
            i += one
            continue
        if mark != _SPACE and marks != in_row:
            return -1
        negative = code == _MINUS
        if negative or code == _PLUS:
            i += one
        mantissa = np.uint64(0)
        digits, point = 0, -1
        while True:
            code = codes[i]
            if _ZERO <= code <= _NINE:
                mantissa = mantissa * np.uint64(10) + np.uint64(code - _ZERO)
                digits += 1
            elif code == _POINT and point < 0:
                point = digits
            else:
                break
            i += one
        if digits == 0 or digits > 19:
            return -1
        exponent = 0 if point < 0 else point - digits
        if code | _LOWER_CASE == _E or code | _LOWER_CASE == _D:
            i += one
            sign = -1 if codes[i] == _MINUS else 1
            if sign < 0 or codes[i] == _PLUS:
                i += one
            first, stated = i, 0
            while _ZERO <= codes[i] <= _NINE and stated < 1000:
                stated = 10 * stated + int(codes[i] - _ZERO)
                i += one
            if i == first:
                return -1
            exponent += sign * stated
            code = codes[i]
        if not (code == _SPACE or code == _NEWLINE or code == mark or code == _TAB):  # noqa: SIM109
            return -1
        value = 0.0 if mantissa == 0 else _nearest(mantissa, exponent, powers)
        if value < 0:
            return -1
        out[count] = -value if negative else value
        count += 1
        in_row += 1
    return count


@kernel
def _nearest(mantissa: np.uint64, exponent: int, powers: Floats) -> float:
    """The float nearest to mantissa × 10^exponent, or −1 where rounding is too close to call."""
    if abs(exponent) > _MAX_EXPONENT:
        return -1.0
    high = float(mantissa)
    if high < 2.0**53 and abs(exponent) <= 22:  # Both are exact, so one rounding is all there is.
        power = powers[_MAX_EXPONENT + abs(exponent), 0]
        return high * power if exponent >= 0 else high / power
    low = float(np.int64(mantissa - np.uint64(high)))
    power, rest = powers[_MAX_EXPONENT + exponent, 0], powers[_MAX_EXPONENT + exponent, 1]
    product = high * power
    # Dekker's exact product: halves of 26 bits multiply without rounding.
    a = 134217729.0 * high - (134217729.0 * high - high)
    b = 134217729.0 * power - (134217729.0 * power - power)
    error = ((a * b - product) + a * (power - b) + (high - a) * b) + (high - a) * (power - b)
    error += high * rest + low * power
    margin = product * 2.0**-96
    value = product + (error + margin)
    return value if value == product + (error - margin) else -1.0
