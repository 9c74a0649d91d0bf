"""Dates and times of SAS, Stata and SPSS: numbers whose display format tells their unit and their origin."""

import re
from collections.abc import Callable, Mapping
from datetime import date, datetime
from functools import partial

import polars as pl

Rules = Mapping[str, Callable[[pl.Expr], pl.Expr]]
"""From a pattern for the name of a format to the meaning of its numbers. The first that fits counts."""

_DAY = 86_400
_SAS_ORIGIN, _SPSS_ORIGIN = datetime(1960, 1, 1), datetime(1582, 10, 14)  # Stata shares the first


def _length(seconds: pl.Expr) -> pl.Expr:
    return (seconds * 1e6).round().cast(pl.Int64, strict=False).cast(pl.Duration("us"))


def _clock(seconds: pl.Expr) -> pl.Expr:
    """These formats also serve to show a moment's time of day."""
    return _length(pl.when(seconds.abs() > 365 * _DAY).then(seconds % _DAY).otherwise(seconds))


def _moment(seconds: pl.Expr, origin: datetime = _SAS_ORIGIN) -> pl.Expr:
    first, last = ((end - origin).total_seconds() for end in (datetime.min, datetime.max))
    return origin + _length(pl.when(seconds.is_between(first, last, closed="left")).then(seconds))


def _day(days: pl.Expr) -> pl.Expr:
    return _moment(days * _DAY).dt.date()


def _period(periods: pl.Expr, per_year: int) -> pl.Expr:
    """Its first day. Stata's year has 52 weeks, of which the last is longer."""
    year, part = _SAS_ORIGIN.year + periods // per_year, (periods % per_year).floor()
    year = pl.when(year.is_between(date.min.year, date.max.year)).then(year)
    if per_year == 52:
        return (pl.datetime(year, 1, 1) + _length(7 * _DAY * part)).dt.date()
    return pl.date(year, 1 + part * (12 // per_year), 1)


SAS_DATES: Rules = {
    r"TIME|HHMM|HOUR|MMSS|(B|E|IS)8601(T[MXZ]|LZ)": _length,
    r"TOD|TIMEAMPM|NLTIM(E|AP)": _clock,
    r"DATETIME|(DATE|MDY)AMPM|DT(DATE|MONYY|WEEKV|WKDATX|YEAR|YYQC)|(B|E|IS)8601(D[NTXZ]|LX)|NLDATM\w*"
    r"|\w{3}DFDT": _moment,
    r"H?DATE|HEBDATE|DAY|DOWNAME|JUL(DAY|IAN)|PDJUL[GI]|MON(NAME|TH|YY)|YYMON|QTRR?|YEAR|NENGO|MINGUO"
    r"|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|(WEEK|WORD)DAT[EX]|WEEKDAY|(YY)?WEEK[UVW]"
    r"|(B|E|IS)8601DA|NLDATE\w*|\w{3}DF(D[DEN]|DWN|M[NY]|W[DK]X)": _day,
}
SPSS_DATES: Rules = {  # WKDAY and MONTH show the numbers from 1 to 7 and 12
    r"[DM]?TIME": _length,
    r"DATETIME|YMDHMS": partial(_moment, origin=_SPSS_ORIGIN),
    r"[AEJS]?DATE|(MO|Q|WK)YR": lambda seconds: _moment(seconds, _SPSS_ORIGIN).dt.date(),
}
STATA_DATES: Rules = {  # %ty holds the year itself
    r"%-?tc(hh|mm|ss|[ap]\.?m|[s:._])+": lambda milliseconds: _clock(milliseconds / 1000),
    r"%-?tc.*": lambda milliseconds: _moment(milliseconds / 1000),
    r"%-?t?d.*": _day,
    r"%-?tw.*": partial(_period, per_year=52),
    r"%-?tm.*": partial(_period, per_year=12),
    r"%-?tq.*": partial(_period, per_year=4),
    r"%-?th.*": partial(_period, per_year=2),
}


def as_shown(cells: pl.Series, shown: str | None, rules: Rules) -> pl.Series:
    """Numbers as the dates, moments or lengths of time that their format shows; others as they are."""
    for names, meaning in rules.items() if shown and cells.dtype.is_numeric() else ():
        if re.fullmatch(rf"(?:{names})[\d.]*", shown or "", re.IGNORECASE):
            numbers = pl.first().cast(pl.Float64).fill_nan(None)
            return cells.to_frame().select(meaning(numbers).alias(cells.name)).to_series()
    return cells
