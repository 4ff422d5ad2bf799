"""python -m labelpair_rerank.training.pretrained_export NAME FOLDER PRECISION DEVICE

Exports a pretrained cross-encoder. A mistake is printed, and exits with 2.
"""

import sys
from pathlib import Path
from typing import cast

import numpy as np

from paircore.errors import LabelpairError
from paircore.extras import require_extra
from paircore.onnx.runtime import Device
from paircore.onnx.shapes import LENGTH_STEP
from paircore.onnx.text_encoder import TextFormat
from paircore.progress import Progress
from paircore.settings.schema import NumberFormat
from paircore.store.atomic import atomic_file
from paircore.store.graphs import PRECISIONS, RERANKER, graph_name, write_text_format
from paircore.store.model_folder import seal
from pairtrain.export.exporter import Exporter

_MOST_TOKENS = 1024
_SAMPLE_GROUPS = 36


class _Notes(Progress):
    """On standard error, which the user sees. Standard output is for the process that started this one."""

    def note(self, message: str) -> None:
        print(message, file=sys.stderr)


def export(name: str, path: Path, precision: NumberFormat, device: Device) -> None:
    require_extra("train", "Exporting a cross-encoder")
    from labelpair_rerank.training.cross_encoder import CrossEncoder
    from labelpair_rerank.training.export import export_reranker_graphs
    from pairtrain.backbones.loading import load_cross_encoder

    with atomic_file(path) as draft:
        draft.mkdir()
        backbone, longest = load_cross_encoder(name)
        backbone.tokens.simplifies = False  # Its scores are to be the original's.
        longest = min(longest, _MOST_TOKENS) // LENGTH_STEP * LENGTH_STEP
        random = np.random.default_rng(0)

        def words(count: int) -> str:
            """The channels that int8 must smooth are large on any text, so random words will do."""
            return backbone.tokens.decode(
                random.integers(backbone.encoder.shape.vocabulary, size=count).tolist()
            )

        def group() -> tuple[str, list[str]]:
            """One document has half of the query, so that not every probability is 0 or 1."""
            first, second = words(3), words(3)
            return f"{first} {second}", [words(24), f"{first} {words(8)}", f"{first} {second} {words(8)}"]

        exporter = Exporter({precision: device}, _Notes())
        export_reranker_graphs(
            exporter,
            draft,
            CrossEncoder(backbone, tuned_layers=0),
            TextFormat(backbone.tokens, "", longest // 4),
            longest // 4,
            [group() for _ in range(_SAMPLE_GROUPS)],
            text_part=None,
            competing=False,
        )
        precisions = exporter.precisions_in(draft)
        # The cache is looked up by the requested precision.
        exporter.graph(RERANKER).path.rename(draft / graph_name(RERANKER, precision))
        write_text_format(draft, RERANKER, TextFormat(backbone.tokens, "", longest))
        seal(draft, {"cross_encoder": name, PRECISIONS: precisions})


if __name__ == "__main__":
    try:
        export(sys.argv[1], Path(sys.argv[2]), cast(NumberFormat, sys.argv[3]), cast(Device, sys.argv[4]))
    except LabelpairError as mistake:
        print(mistake)
        sys.exit(2)
