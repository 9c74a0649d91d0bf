"""Lengths of time written as text, read as days."""

import polars as pl

DAY = "day"
"""The unit of a column of lengths of time."""

_AMOUNT = r"(\d+(?:\.\d+)?)"
_PARTS = {"weeks?": 604_800, "days?": 86_400, "hours?|hrs?": 3_600, "minutes?|mins?": 60, "seconds?|secs?": 1}
_IN_WORDS = "".join(rf"(?:{_AMOUNT} ?(?:{names}),? *)?" for names in _PARTS)
_WRITTEN = rf"(?i)^(-)?{_IN_WORDS}(?:\+?(\d+):([0-5]\d):([0-5]\d(?:\.\d+)?))?$"
_ISO = rf"^(-)?P(?:{_AMOUNT}W)?(?:{_AMOUNT}D)?(?:T(?:{_AMOUNT}H)?(?:{_AMOUNT}M)?(?:{_AMOUNT}S)?)?$"


def read_durations(text: pl.Series) -> pl.Series:
    """01:30:00, "1 days 02:00:00", "2 hours 5 min" and PT90M in days; null for anything else."""
    days = pl.repeat(None, len(text), dtype=pl.Float64, eager=True)
    for form in (_WRITTEN, _ISO):
        if not text.str.contains(form).any():
            continue
        minus, *parts = text.str.extract_groups(form).struct.unnest()
        seconds = [
            part.cast(pl.Float64, strict=False).fill_null(0) * size
            for part, size in zip(parts, [*_PARTS.values(), 3_600, 60, 1], strict=False)
        ]
        words, clock = (sum(some, seconds[0] * 0) for some in (seconds[:5], seconds[5:]))
        # Python and pandas write minus one hour as "-1 days +23:00:00": the sign is for the days alone.
        negative = (clock - words).zip_with(words > 0, -clock)
        total = negative.zip_with(minus.is_not_null(), words + clock)
        found = text.str.contains(form) & text.str.contains(r"\d")
        days = days.fill_null((total / 86_400).set(~found.fill_null(False), None))
    return days
