"""An apostrophe that keeps spreadsheets from running a CSV cell as a formula."""

import re

# Apostrophes that were there already are guarded too, so that taking one off is exact.
_FORMULA = re.compile(r"'*\s*(?!-\d+(?:\.\d+)?\Z)[=+\-@＝＋－＠]")


def guard(cell: str) -> str:
    return f"'{cell}" if _FORMULA.match(cell) else cell


def unguard(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
