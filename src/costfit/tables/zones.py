"""A typed column's time zone under a name that polars knows, so that its clock times survive."""

import re
from datetime import tzinfo

import polars as pl

# Offsets of part of an hour have no name of their own. These places have kept theirs for decades.
_PLACES = {
    "+04:30": "Asia/Kabul",
    "+05:30": "Asia/Kolkata",
    "+05:45": "Asia/Kathmandu",
    "+06:30": "Asia/Yangon",
    "+09:30": "Australia/Darwin",
}


def zone_name(zone: tzinfo | str) -> str:
    """Of a zone from Python, pandas or Arrow. UTC where there is no other."""
    name = str(zone)
    if offset := re.fullmatch(r"(?:UTC)?([-+]\d\d):(\d\d)", name):
        hours, minutes = offset.groups()
        # The signs of Etc/GMT are the reverse of the usual ones.
        name = f"Etc/GMT{-int(hours):+}" if minutes == "00" else _PLACES.get(f"{hours}:{minutes}", "UTC")
    try:
        pl.Series([0], dtype=pl.Datetime("us")).dt.replace_time_zone(name)
    except pl.exceptions.PolarsError:
        return "UTC"
    return name
