"""Filling a template into a page that needs no other file, no script and no network."""

from importlib.metadata import version
from pathlib import Path
from typing import Any

from labelpair.reports.examples import shortened

_FILTERS: dict[str, Any] = {
    "n": "{:,.0f}".format,
    "score": "{:.3f}".format,
    "share": "{:.1%}".format,
    "shortened": shortened,
}


def write_page(path: Path, template: str, **values: Any) -> None:
    # These take a second to import, which a command without a page should not pay.
    from jinja2 import Environment, PackageLoader, StrictUndefined

    from labelpair.reports import plots

    environment = Environment(
        loader=PackageLoader("labelpair.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= _FILTERS
    environment.tests["met"] = lambda label: label["support"] or label["answered"]
    environment.globals |= {"plots": plots, "version": version("labelpair")}
    page = environment.get_template(template).render(values)
    # A file's name need not be valid Unicode.
    path.write_text(page, encoding="utf-8", errors="replace")
