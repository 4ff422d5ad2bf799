"""The option that `predict`, `evaluate` and `cv` share."""

from typing import Annotated

from typer import Option

from paircore.predictions import check_precision


def _checked(precision: float | None) -> float | None:
    check_precision(precision)
    return precision


Precision = Annotated[
    float | None,
    Option(
        metavar="X",
        callback=_checked,
        help="Answer only where this share of answers is right, such as 0.9. Mark the other rows for review.",
    ),
]
