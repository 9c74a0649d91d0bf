"""What the report says of directions and interactions that were set before the fit."""

from costfit.report.presentation import Presentation
from costfit.support.wording import listed


def direction_sentence(p: Presentation, most: int | None = None) -> str:
    """It names every column, unless there is room only for `most` in each direction."""
    directions, parts = p.s.model.directions if p.s.model else {}, []
    for sign, moves in ((1, "falls"), (-1, "rises")):
        if names := [p.names.quoted(name) for name, own in directions.items() if own == sign]:
            which = names[0] if len(names) == 1 else f"any of {listed(names, most or len(names))}"
            parts.append(f"never {moves} as {which} rises")
    if not parts:
        return ""
    return f"By design, the {p.predicted} {', and '.join(parts)}, for any case, the rest held equal."


def shape_methods(p: Presentation) -> list[str]:
    if not (model := p.s.model):
        return []
    sentences = []
    if model.interactions:
        pairs = [" with ".join(map(p.names.quoted, pair)) for pair in model.interactions]
        sentences.append(
            f"Interactions were specified beforehand, as products of centred numbers and levels: "
            f"{'; '.join(pairs)}."
        )
    if model.directions:
        sentences += [
            "Monotonicity constraints were set beforehand, and held in every fit.",
            direction_sentence(p),
        ]
        sentences += ["The ends of the ranges were not constrained."] * (p.s.interval is not None)
    return sentences
