"""The option of every command that can write a page."""

from pathlib import Path
from typing import Annotated

from typer import Option

Report = Annotated[
    Path | None, Option("--report", metavar="FILE.html", help="Also write a page with plots, for a browser.")
]
