from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from labelpair.cli import options
from labelpair.terminal import TerminalProgress
from labelpair.workflows.loading.input_checks import trained_columns
from paircore.errors import SettingsError
from paircore.extras import require_extra
from paircore.store.model_folder import ModelFolder


def serve(
    model: Annotated[Path | None, Argument(metavar="MODEL", help="A folder that `train` wrote.")] = None,
    reranker: Annotated[
        str | None, Option(metavar="NAME_OR_FOLDER", help="A pretrained cross-encoder for the rerank routes.")
    ] = None,
    precision: Annotated[
        Literal["float32", "float16", "int8"] | None,
        Option(help="Of --reranker. [default: float32, or float16 on a GPU]"),
    ] = None,
    host: Annotated[str, Option(metavar="ADDRESS", help="0.0.0.0 lets other machines in.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, metavar="N", help="0 takes any free one.")] = 8000,
    max_queue: Annotated[int, Option(min=1, metavar="N", help="Requests beyond this many get 429.")] = 128,
    device: options.Device = "auto",
) -> None:
    """Serve the rerank and labelling API, and a page to try them on."""
    if not (model or reranker):
        raise SettingsError("There is nothing to serve. Give a MODEL, or --reranker NAME_OR_FOLDER.")
    if precision and not reranker:
        raise SettingsError("--precision is for --reranker. A model's is set in training, by `export.cpu`.")
    require_extra("serve", "Serving")
    from labelpair_rerank.pretrained import load_pretrained
    from labelpair_serve.http.server import listen, run_server
    from labelpair_serve.http.service import Labeller, Service

    progress = TerminalProgress()
    with listen(host, port) as listener:
        labeller = matcher = None
        if model:
            folder = ModelFolder(model)
            labeller = Labeller(folder, trained_columns(folder), device)
        if reranker:
            matcher = load_pretrained(reranker, device, precision, progress)
        elif labeller and labeller.cascade.rerank_stage:
            matcher = labeller.cascade.rerank_stage.matcher
        source = Path(reranker or model or "")
        # Clients see the name, and need not know where its folder lies.
        name = source.resolve().name if source.exists() else str(reranker)
        run_server(Service(name, labeller, matcher), listener, max_queue, progress)
