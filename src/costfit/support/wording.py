"""Numbers as a reader wants them, alike in sentences, tables and plots."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

UNKNOWN = "–"


def number(value: float | None, digits: int = 3) -> str:
    """About `digits` significant digits, with thousands marked and a real minus sign."""
    if value is None:
        return UNKNOWN
    if value == 0:
        return "0"
    if not 1e-5 <= abs(value) < 1e15:
        return f"{value:.{digits - 1}e}".replace("-", "−")
    return fixed(value, max(0, digits - 1 - math.floor(math.log10(abs(float(f"{value:.{digits}g}"))))))


def short(value: float | None, digits: int = 3) -> str:
    """As `number`, without zeros at the end: for values that were chosen rather than measured."""
    text, e, exponent = number(value, digits).partition("e")
    return (text.rstrip("0").rstrip(".") if "." in text else text) + e + exponent


def coefficient(value: float) -> str:
    """Eight digits. A small one is a quotient, since 0.77 ÷ 10,000 is easier to read than 0.000077."""
    if 1e-15 < abs(value) < 1e-3:
        scale = 10 ** math.floor(-math.log10(abs(value)))
        return f"{value * scale:.8g} ÷ {scale:,}".replace("-", "−")
    return f"{value:.8g}".replace("-", "−")


def plain_number(value: float) -> str:
    """A cell's value: four digits or the whole number, with no mark in what may be a year."""
    text = short(value, 4).replace("−", "-")
    return text.replace(",", "") if abs(value) < 1e4 else text


def tick_label(value: float) -> str:
    """A round number on an axis, kept short: 200k, 1.5M."""
    for size, suffix in ((1e12, "T"), (1e9, "bn"), (1e6, "M"), (1e3, "k")):
        if max(size, 1e4) <= abs(value) < 1e15:
            return short(value / size, 9) + suffix
    return short(value, 9)


def fixed(value: float | None, decimals: int = 3) -> str:
    """A set number of decimals."""
    return UNKNOWN if value is None else f"{value:z,.{decimals}f}".replace("-", "−")


def hundredths(value: float | None) -> str:
    """Two decimals."""
    return fixed(value, 2)


def change_in(level: float | None) -> Callable[[float | None], str]:
    """A style for differences from about `level`: signed, and lined up on its fifth digit."""
    decimals = max(0, 4 - math.floor(math.log10(abs(level)))) if level else 4

    def style(value: float | None) -> str:
        text = fixed(value, decimals) if decimals < 10 else number(value, 2)
        return ("+" if value and round(value, decimals) > 0 else "") + text

    return style


def points(gap: float | None) -> str:
    """A difference between two risks."""
    return f"{percent(gap).removesuffix('%')} percentage points"


def count(value: float | None) -> str:
    """A number of cases: whole, unless that would hide most of it."""
    return short(value, 2) if value is not None and 0.005 < abs(value) < 9.5 else fixed(value, 0)


def percent(value: float | None) -> str:
    """A share, with enough digits that a small one is not 0% and a large one not 100%."""
    if value is None:
        return UNKNOWN
    nearest_end = min(abs(value), abs(1 - value))
    digits = 3 if nearest_end < 1e-12 or value < 0.5 else max(3, 1 - math.floor(math.log10(nearest_end)))
    return short(round(100 * value, 12), 2 if abs(value) < 0.1 else digits) + "%"


def share(value: float | None) -> str:
    """A measured share, with the one decimal that lines up in a table unless it needs more."""
    return fixed(100 * value, 1) + "%" if value is not None and 0.01 <= value <= 0.99 else percent(value)


def span(estimate: Mapping[str, Any], style: Callable[[Any], str] = number) -> str:
    """An interval's two ends."""
    if estimate["low"] is None or estimate["high"] is None:
        return "no interval"
    return f"{style(estimate['low'])} to {style(estimate['high'])}"


def with_span(estimate: Mapping[str, Any], style: Callable[[Any], str] = number) -> str:
    """A value with its interval in brackets."""
    return f"{style(estimate['value'])} ({span(estimate, style)})"


def listed(items: Sequence[str], most: int = 5) -> str:
    """ "a, b and c", with a count in place of whatever comes after the first `most`."""
    shown = [*items[:most], f"{len(items) - most:,} more"] if len(items) > most else list(items)
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def capital(text: str) -> str:
    """With its first letter raised, and the rest as it is."""
    return text[:1].upper() + text[1:]


def clipped(text: str, most: int = 80) -> str:
    """Long text with its middle left out, since names tend to differ at their ends."""
    return text if len(text) <= most else f"{text[: most // 2]}…{text[len(text) - (most - 1) // 2 :]}"
