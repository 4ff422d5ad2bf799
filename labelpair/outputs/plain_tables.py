"""The columns of the tables that hold nothing of a user's. Their writers take them from here."""

from collections.abc import Set

from paircore.io.columns.known_names import TEXT_ROLES
from paircore.io.write.predictions import PREDICTION_COLUMNS

# fmt: off
AUDIT_COLUMNS = {
    "rank": float, "id": str, "findings": str, "labels": str, "chance": float, "likelier_labels": str,
    "likelier_chance": float, "doubted_label": str, "text": str, "example_for_id": str, "example_for": str,
    "example_against_id": str, "example_against": str, "conflicts_with": str, "look_alike_labels": str,
}
# fmt: on
PSEUDO_LABEL_COLUMNS = {"id": str, "pseudo_labels": str, "score": float, "round": float, "method": str}
"""None has a name that `train` takes for labels, so a pseudo-label can't pass for the user's answer."""

_BY_TELLING_COLUMN = {
    "stage": PREDICTION_COLUMNS,
    "findings": {*AUDIT_COLUMNS},
    "pseudo_labels": {*PSEUDO_LABEL_COLUMNS, *TEXT_ROLES},
}


def is_plain_table(names: Set[str]) -> bool:
    """Whether these are the columns of predictions, an audit or pseudo-labels."""
    return any(key in names and names <= own for key, own in _BY_TELLING_COLUMN.items())
