"""Choosing the id and the texts: by the columns' names or, where those say nothing, by what they hold."""

from collections.abc import Collection, Mapping
from itertools import islice
from statistics import fmean

from paircore.io.columns.cell_kinds import (
    is_identifier,
    is_prose,
    is_publication_number,
    list_items,
    word_count,
)
from paircore.io.columns.header import UNNAMED, Header, mostly
from paircore.io.columns.known_names import (
    BIBLIOGRAPHIC,
    CODE_RANKS,
    DATABASE_CLASSES,
    FAMILY_RANKS,
    ID_HINT,
    LABEL_HINT,
    NOTES,
    TAGS,
    TEXT_ROLES,
    TITLE_HINT,
)
from paircore.io.rows import cell_list
from paircore.languages import language_of, language_shares

_CELLS_SAMPLED = 200
_NEARLY_ALL, _MOST = 0.95, 0.5
_MOST_TEXTS = 3
_LEAST_VARIETY = 0.7
"""Of a further text, as a share of the distinct values of the main one. Labels repeat more than that."""
_LEAST_WORDS_OF_ABSTRACT = 10
_MOST_WORDS_OF_LABEL = 4
_LEAST_UNIQUE = 0.9


def id_columns(header: Header, taken: Collection[str | None]) -> list[str]:
    """Best first. A database lists publications, of which one application may have several."""
    numbers = ("publication", "application") if header.is_export else ("application", "publication")
    ranks = {
        name: (not any(header.filled(name)), _counts_rows(header, name), place, header.meanings[name].rank)
        for place, role in enumerate(("id", *numbers))
        for name in header.known_as(role, taken)
    }
    return _best_first(header, ranks, "id", "--id-col")


def code_columns(header: Header) -> list[str]:
    """The one with the main code first."""
    found = [
        name
        for name, key in header.keys.items()
        if key in CODE_RANKS and (key not in TAGS or name in header.meanings)
    ]
    return sorted(found, key=lambda name: CODE_RANKS[header.keys[name]])


def family_column(header: Header) -> str | None:
    """The best one that is not empty."""
    found = [name for name, key in header.keys.items() if key in FAMILY_RANKS and any(header.filled(name))]
    return min(found, key=lambda name: FAMILY_RANKS[header.keys[name]], default=None)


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


def prose_columns(header: Header, taken: Collection[str | None]) -> list[str]:
    """The column with the most prose, and those that vary like it in the same language, shortest first."""
    free = [
        name for name in header.unknown(taken) if _could_be_text(header, name) and not _is_label(header, name)
    ]
    prose = [name for name in free if mostly(is_prose, header.sample(name), 0.5)]
    if not prose and (notes := _prose_of_any_name(header, taken)):
        return notes[:1]
    # Short titles or queries are still the text, where nothing else has as many words.
    found = prose or [name for name in free if _words(header, name) > 1]
    if not found:
        # Single words are the text only where they are alone, or beside their labels.
        worded = [name for name in free if mostly(lambda text: word_count(text) > 0, header.sample(name))]
        worded = [name for name in worded if not mostly(is_identifier, header.sample(name))]
        return worded if len(worded) == 1 and len(header.names) <= 2 else []
    found.sort(key=lambda name: -sum(map(word_count, set(header.sample(name)))))
    main, *others = found
    chosen = [main, *(name for name in others if name in prose and _goes_with(header, name, main))]
    return sorted(chosen[:_MOST_TEXTS], key=lambda name: _words(header, name))


def unnamed_title(header: Header, abstract: str, taken: Collection[str | None]) -> list[str]:
    """The column, if there is just one, whose name and content make it the title of that abstract."""
    found = [
        name
        for name in header.unknown(taken)
        if TITLE_HINT.search(header.keys[name])
        and _could_be_text(header, name)
        and mostly(is_prose, header.sample(name), 0.5)
        and _goes_with(header, name, abstract)
    ]
    return found if len(found) == 1 else []


def unnamed_abstract(header: Header, title: str, taken: Collection[str | None]) -> list[str]:
    """The first column, if any, whose prose is far longer than that title."""
    least = max(_LEAST_WORDS_OF_ABSTRACT, 1.5 * _words(header, title))
    return [
        name
        for name in header.unknown(taken)
        if _could_be_text(header, name)
        and _words(header, name) >= least
        and mostly(is_prose, header.sample(name))
        and _goes_with(header, name, title)
    ][:1]


def text_fields(names: list[str], learnt: Collection[str]) -> dict[str, list[str]]:
    """A column is a field under its own name, by which a new model finds it again, unless it has none."""
    if len(names) == 2 and {"title", "abstract"} <= set(learnt):
        title, abstract = names
        return {"title": [title], "abstract": [abstract]}
    has_roles = bool(learnt) and set(learnt) <= set(TEXT_ROLES)
    fields: dict[str, list[str]] = {}
    for name in names:
        fields.setdefault("text" if has_roles or UNNAMED.fullmatch(name) else name, []).append(name)
    return fields


def unique_columns(header: Header, taken: Collection[str | None], *, only_patents: bool) -> list[str]:
    """Those that could be the id: publication numbers first, then by their names, then from the left."""
    ranks = {}
    for name in header.unknown(taken):
        key, values = header.keys[name], header.sample(name)
        if BIBLIOGRAPHIC.search(key) or LABEL_HINT.search(key) or not mostly(is_identifier, values):
            continue
        is_patent, is_named = mostly(is_publication_number, values), bool(ID_HINT.search(key))
        # Amounts and postcodes are numbers too, and may all differ by chance.
        if not is_named and name != next(iter(header.names)) and all(map(str.isdigit, values)):
            continue
        is_unique = len(set(values)) >= _LEAST_UNIQUE * header.sample_size
        if is_unique and (is_patent or not only_patents):
            ranks[name] = (not is_patent, not is_named)
    return sorted(ranks, key=ranks.__getitem__)


def _prose_of_any_name(header: Header, taken: Collection[str | None]) -> list[str]:
    """A column such as `Comments` is the text where there is no other."""
    found = [name for name in header.unknown(taken) if not _is_label(header, name)]
    found = [
        name for name in found if mostly(is_prose, header.sample(name)) and header.share_filled(name) > 0.5
    ]
    return sorted(found, key=lambda name: -_words(header, name))


def _could_be_text(header: Header, name: str) -> bool:
    key = header.keys[name]
    return not any(pattern.search(key) for pattern in (NOTES, BIBLIOGRAPHIC, DATABASE_CLASSES))


def _is_label(header: Header, name: str) -> bool:
    """Labels may be phrases too, but they are short, and they repeat or are named as labels."""
    values, words = header.sample(name), _words(header, name)
    items = [item for value in values for item in cell_list(value) or list_items(value)]
    if len(items) > 1.2 * len(values) and len(set(items)) < min(len(set(values)), len(items) / 4):
        return True
    if LABEL_HINT.search(header.keys[name]):
        return words < _LEAST_WORDS_OF_ABSTRACT
    return words < _MOST_WORDS_OF_LABEL and 2 * len(set(values)) < len(values)


def _words(header: Header, name: str) -> float:
    return fmean(map(word_count, header.sample(name) or [""]))


def _goes_with(header: Header, name: str, main: str) -> bool:
    ours, theirs = header.sample(name), header.sample(main)
    if LABEL_HINT.search(header.keys[name]) or header.share_filled(name) < header.share_filled(main) / 2:
        return False
    return len(set(ours)) >= _LEAST_VARIETY * len(set(theirs)) and _is_unspaced(ours) == _is_unspaced(theirs)


def _is_unspaced(texts: list[str]) -> bool:
    """A title is too short to tell more than whether it is Chinese or Japanese."""
    return next(iter(language_shares(texts)), None) in ("zh", "ja")
