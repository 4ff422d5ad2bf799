"""A landscape as one page, whose numbers open lists of their patents."""

import hashlib
import json
from base64 import b64encode
from importlib.resources import files
from pathlib import Path
from typing import Any

from labelpair.reports.landscape.text import LandscapeText
from labelpair.reports.page import write_page
from labelpair.workflows.landscape.counts import ALL, Landscape
from labelpair.workflows.landscape.families import STATUSES

_LEAST_PEAK = 5
"""So that one or two families never get the darkest shade."""


def write_landscape_page(path: Path, landscape: Landscape, text: LandscapeText) -> None:
    script = files("labelpair.reports").joinpath("templates/landscape.js").read_text(encoding="utf-8")
    data = json.dumps(_data(landscape, text), ensure_ascii=False, separators=(",", ":"))
    write_page(
        path,
        "landscape.html",
        landscape=landscape,
        text=text,
        ALL=ALL,
        statuses=[status for status in STATUSES if landscape.rows_by_status[status]],
        places={path: place for place, path in enumerate(landscape.technologies)},
        peaks={
            dimension: max(
                _LEAST_PEAK,
                *(matrix.count(path, each) for path in landscape.labels for each in matrix.columns),
            )
            for dimension, matrix in landscape.matrices.items()
        },
        # No text can then end the element that holds it.
        data=data.replace("<", "\\u003c"),
        script=script,
        script_hash=b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _data(landscape: Landscape, text: LandscapeText) -> dict[str, Any]:
    return {
        "technologies": [[text.whole_name(path), own] for path, own in landscape.technologies.items()],
        "values": {dimension: matrix.values for dimension, matrix in landscape.matrices.items()},
        "states": {status: text(f"state.{status}") for status in STATUSES},
        "families": [
            [
                family.technology.status,
                [text.whole_name(path) for path in family.technology.paths],
                [[row.id, row.title, row.link, row.year, row.technology.status] for row in family.members],
            ]
            for family in landscape.families
        ],
    }
