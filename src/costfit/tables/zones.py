"""A typed column's time zone in a form that polars can hold, so that its clock times survive.

That is a zone's standard name. Moments in any other zone become text with their offset, as in a CSV.
"""

import re
from datetime import datetime, tzinfo

import polars as pl


def zone_name(zone: tzinfo | str) -> str | None:
    """Of a zone from Python, pandas or Arrow; None where it has no standard name."""
    name = str(zone)
    if hours := re.fullmatch(r"(?:UTC)?([-+]\d\d):00", name):
        name = f"Etc/GMT{-int(hours[1]):+}"  # these signs are the reverse of the usual ones
    try:  # under the switch that opens Parquet files, polars takes any name for a column's type
        pl.select(pl.lit(datetime(2000, 1, 1, 12)).dt.replace_time_zone(name))
    except pl.exceptions.PolarsError:
        return None
    return None if name.startswith(("+", "-")) else name


def in_zone(utc: pl.Expr, zone: str) -> pl.Expr:
    """Moments in a zone of Arrow's, which is a name or an offset such as -03:30."""
    if name := zone_name(zone):
        return utc.dt.convert_time_zone(name)
    offset = re.fullmatch(r"([-+])(\d\d):?(\d\d)?", zone)
    minutes = int(offset[1] + "1") * (60 * int(offset[2]) + int(offset[3] or 0)) if offset else 0
    return with_offset(utc.dt.convert_time_zone("UTC"), pl.lit(minutes))


def with_offset(utc: pl.Expr, minutes: pl.Expr) -> pl.Expr:
    """Moments as text, by a clock that is so many minutes ahead of UTC."""
    clock = (utc + pl.duration(minutes=minutes)).dt.to_string("%Y-%m-%d %H:%M:%S%.f")
    hour, minute = (part.cast(pl.String).str.zfill(2) for part in (minutes.abs() // 60, minutes.abs() % 60))
    return clock + pl.when(minutes < 0).then(pl.lit("-")).otherwise(pl.lit("+")) + hour + ":" + minute
