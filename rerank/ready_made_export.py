"""python -m rerank.ready_made_export NAME FOLDER PRECISION DEVICE

Exports a ready-made cross-encoder. A mistake is printed, and exits with 2.
"""

import sys
from pathlib import Path
from typing import cast

import numpy as np

from paircore.errors import LabelpairError
from paircore.extras import require_exporting
from paircore.model_folder import atomic_model, seal
from paircore.runtime import Device
from paircore.settings import Precision
from paircore.shapes import LENGTH_STEP
from paircore.text_encoder import TextFormat
from rerank.storage import RERANKER, graph_name, write_text_format

_MOST_TOKENS = 1024
_SAMPLE_QUESTIONS = 16


def export(name: str, path: Path, precision: Precision, device: Device) -> None:
    require_exporting()
    from pairtrain.backbone import load_cross_encoder
    from rerank.cross_encoder import CrossEncoder
    from rerank.exporting import export_reranker_graphs

    with atomic_model(path) as draft:
        backbone, longest = load_cross_encoder(name)
        longest = min(longest, _MOST_TOKENS) // LENGTH_STEP * LENGTH_STEP
        random = np.random.default_rng(0)

        def words(count: int) -> str:
            """The channels that int8 must even out are large on any text, so random words will do."""
            return backbone.tokens.decode(
                random.integers(backbone.encoder.shape.vocabulary, size=count).tolist()
            )

        export_reranker_graphs(
            [(draft / graph_name(RERANKER, precision), precision, device)],
            CrossEncoder(backbone, tuned_layers=0),
            TextFormat(backbone.tokens, "", longest // 4),
            longest // 4,
            [(query := words(6), [words(24), f"{query} {words(8)}"]) for _ in range(_SAMPLE_QUESTIONS)],
            text_side=None,
        )
        write_text_format(draft, RERANKER, TextFormat(backbone.tokens, "", longest))
        seal(draft, {"cross_encoder": name})


if __name__ == "__main__":
    try:
        export(sys.argv[1], Path(sys.argv[2]), cast(Precision, sys.argv[3]), cast(Device, sys.argv[4]))
    except LabelpairError as mistake:
        print(mistake)
        sys.exit(2)
