"""The applicants in a cell, and one spelling for each."""

import re
import unicodedata
from collections import Counter

from paircore.io.labels.spelling import is_missing, simplified, visible

_BETWEEN = re.compile(
    r"[;；|｜\n、]|(?<=[\u3400-\u9fff\uac00-\ud7af])[,，] ?(?=[\u3400-\u9fff\uac00-\ud7af])"
)
# Espacenet adds the country, and Derwent its code for the company.
_REMARK = re.compile(r"\[[A-Z]{2}\]|\([A-Z-]{4}-(?:C|[A-Z][a-z-]{3,20}[a-z])\)")
_LEGAL_FORM = (
    r"inc|incorporated|llc|llp|lp|ltd|limited|co|corp|corporation|company|gmbh|ag|kg|sa|sas|spa|srl|bv|nv|ab|oy"
    r"|plc|pty|pte|kk|pbc"
)
_ENDS_NAME = re.compile(rf"\b(?:{_LEGAL_FORM})$")
_GOES_ON = re.compile(rf"(?:(?:{_LEGAL_FORM}|jr|sr)\b ?)*$|(?:an?|and|as|dba) ")
_NOT_A_LETTER = re.compile(r"[\W_]+")


def split_applicants(cell: str, *, at_commas: bool) -> list[str]:
    """A comma may be part of a name, so without `at_commas` it parts two only after a word such as Ltd."""
    names: list[str] = []
    for part in _BETWEEN.split(_REMARK.sub("", visible(cell))):
        first, *others = pieces = part.split(",")
        plain = [each.replace(".", "").strip().lower() for each in pieces]
        names.append(first)
        for piece, before, own in zip(others, plain, plain[1:], strict=False):
            if (at_commas or _ENDS_NAME.search(before)) and not _GOES_ON.match(own):
                names.append(piece)
            else:
                names[-1] += f",{piece}"
    return [" ".join(name.split()) for name in names if _key(name) and not is_missing(name.strip())]


def usual_names(counts: Counter[str]) -> dict[str, str]:
    """For each name, the commonest of the spellings that differ from it by case, width or punctuation."""
    usual: dict[str, str] = {}
    ranked = sorted(counts, key=lambda name: (-counts[name], name))
    return {name: usual.setdefault(_key(name), name) for name in ranked}


def _key(name: str) -> str:
    return simplified(_NOT_A_LETTER.sub("", unicodedata.normalize("NFKC", name).casefold()))
