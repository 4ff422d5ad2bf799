"""Choosing among the columns that could be the id, or one of the texts."""

from collections.abc import Collection, Mapping
from itertools import islice

from paircore.io.columns.header import Header
from paircore.languages import language_of, language_shares

_CELLS_SAMPLED = 200
_NEARLY_ALL, _MOST = 0.95, 0.5


def id_columns(header: Header, taken: Collection[str | None]) -> list[str]:
    """Best first. A database lists publications, of which one application may have several."""
    numbers = ("publication", "application") if header.is_export else ("application", "publication")
    ranks = {
        name: (not any(header.filled(name)), _counts_rows(header, name), place, header.meanings[name].rank)
        for place, role in enumerate(("id", *numbers))
        for name in header.known_as(role, taken)
    }
    return _best_first(header, ranks, "id", "--id-col")


def text_columns(header: Header, role: str, language: str | None, taken: Collection[str | None]) -> list[str]:
    """Best first, for a model of this language, if there is one yet."""
    found = header.known_as(role, taken)
    if len(found) < 2:
        return found
    is_settled = language in ("zh", "en")
    if not is_settled:
        is_chinese = language is None and any(language_of(name) == "zh" for name in header.meanings)
        language = "zh" if is_chinese else "en"

    def rank(name: str) -> tuple[int, ...]:
        meaning, misfit = header.meanings[name], _misfit(header, name, language)
        # Only a model that needs one language is worth a translation, where the original is at hand.
        wording = (misfit, meaning.is_translation) if is_settled else (meaning.is_translation, misfit)
        order = (meaning.rank, *wording) if role == "assignee" else (*wording, meaning.rank)
        return not any(header.filled(name)), *order

    return _best_first(header, {name: rank(name) for name in found}, role, "--text-col")


def fallback_columns(header: Header, ranked: list[str]) -> list[str]:
    """Those that stand in where the best one is blank: all but the translations into other languages."""
    fitting = (None, header.meanings[ranked[0]].language)
    return [name for name in ranked[1:] if header.meanings[name].language in fitting]


def _counts_rows(header: Header, name: str) -> bool:
    values = header.sample(name)
    start = int(values[:1] != ["0"])
    return len(values) > 1 and all(value == str(number) for number, value in enumerate(values, start))


def _misfit(header: Header, name: str, language: str | None) -> int:
    if stated := header.meanings[name].language:
        share = float(stated == language)
    else:
        share = language_shares(islice(header.filled(name), _CELLS_SAMPLED)).get(language or "", 0.0)
    return (share < _NEARLY_ALL) + (share < _MOST)


def _best_first(header: Header, ranks: Mapping[str, tuple[int, ...]], role: str, flag: str) -> list[str]:
    ranked = sorted(ranks, key=ranks.__getitem__)
    if ranked and not header.meanings[ranked[0]].is_translation:
        peers = [name for name in ranked if ranks[name] == ranks[ranked[0]]]
        header.only(peers, f"the {role}", f"Choose with {flag} NAME.")
    return ranked
