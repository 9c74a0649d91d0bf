from dataclasses import field
from typing import Self

from costfit.options.calls import ReadOptions as _Options
from costfit.options.declaring import group


@group
class ReadOptions(_Options):
    sheet: str | int | None = field(default=None, kw_only=False)

    def checked(self) -> Self:
        return self
