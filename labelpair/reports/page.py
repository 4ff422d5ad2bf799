"""Filling a template into a page that needs no other file, no script and no network."""

from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path
from typing import Any

from labelpair.reports.examples import shortened
from paircore.atomic import atomic_file, check_writable_file, real_path
from paircore.errors import SettingsError
from paircore.model_folder import MANIFEST

_FILTERS: dict[str, Any] = {
    "n": "{:,.0f}".format,
    "score": "{:.3f}".format,
    "share": "{:.1%}".format,
    "shortened": shortened,
}


def check_page(path: Path, others: Iterable[Path | None] = ()) -> None:
    """Fail now if the page could not be written later. `others` are the command's inputs and outputs."""
    if path.suffix.lower() not in (".html", ".htm"):
        raise SettingsError(f"A report is a web page, but its name is {path}. End the name in .html.")
    target = real_path(path)
    for other in map(real_path, filter(None, others)):
        if target == other:
            raise SettingsError(f"The report {path} would replace another file of this command. Rename it.")
        if target.is_relative_to(other) and (other / MANIFEST).is_file():
            raise SettingsError(f"The report {path} lies in the model's folder. Put it elsewhere.")
    check_writable_file(path)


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
    with atomic_file(path) as draft:
        # A file's name need not be valid Unicode.
        draft.write_text(page, encoding="utf-8", errors="replace")
