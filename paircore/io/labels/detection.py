"""Finding the user's own label column, where its name is not a known one."""

import re
from collections import Counter
from collections.abc import Collection
from itertools import islice

from paircore.io.columns.cell_kinds import (
    is_date,
    is_identifier,
    is_link,
    is_number,
    is_organisation,
    is_patent_code,
    list_items,
    word_count,
)
from paircore.io.columns.header import DASH, Header, mostly
from paircore.io.columns.known_names import (
    BIBLIOGRAPHIC,
    COUNT,
    DATABASE_CLASSES,
    DATABASE_FLAG,
    ID_HINT,
    LABEL_HINT,
    MINE,
    NOTES,
    PREDICTION,
    QUESTION,
    RELEVANCE,
)
from paircore.io.labels.marks import count_marks, is_mark
from paircore.io.labels.spelling import whole_number
from paircore.io.rows import name_key

_CELLS_SAMPLED = 2000
_MOST_WORDS = _MOST_LABELS = 10
_LONGEST_CODE = 8
_MOST_DISTINCT, _MOST_SINGLES = 0.8, 0.35
_FEW_CELLS = 30
_MOST_IMBALANCE = 10
_BETWEEN_LABELS = re.compile(r"[,，#]+")
_DATABASE_VALUE = re.compile(
    # Legal status
    r"(专利权?)?(有效|无效|失效|审中|在审|授权|公开|实质审查|实审|撤回|驳回|放弃|终止|未缴年费|期限届满|权利终止|有权|无权|未确认)"
    r"|(in)?active|alive|dead|grant(ed)?|pending|expired|lapsed|ceased|withdrawn|abandoned|revoked|rejected"
    r"|discontinued|patented|inforce|published|filed"
    r"|erteilt|anhängig|erloschen|inkraft|登録|審査中|拒絶|権利消滅|取下げ?"
    # Type of document or applicant
    r"|(中国|授权)?(发明|实用新型|外观设计|外观)(专利|申请|授权|公开|公布)*|企业|个人|大专院校|高校|科研单位|机关团体"
    r"|(granted)?patent(application)?|application|utility(model)?|design|invention|article|proceedingspaper"
    # Country
    r"|cn|us|ep|wo|jp|kr|de|gb|fr|ca|au|in|ru|tw|br|es|it|nl|ch|se|中国|美国|日本|韩国|德国|英国|法国|欧洲(专利局)?"
    r"|世界知识产权组织|china|usa|unitedstates|japan|(south)?korea|germany|france|unitedkingdom|europe"
)
_KIND_CODE = re.compile(r"[ABCUSY]\d?")


def hinted_label_columns(header: Header, taken: Collection[str | None]) -> list[str]:
    """Those whose names speak of labels, such as `技术分支` or `My category`, and that hold short values."""
    found = [
        name
        for name in header.unknown(taken)
        if LABEL_HINT.search(header.keys[name]) and could_be_labels(header, name, taken)
    ]
    # A column such as "labelled?" is a flag.
    return [name for name in found if count_marks(header, name) is None] or [
        name for name in found if _has_yes_and_no(header, name) and not QUESTION.fullmatch(name)
    ]


def repeating_columns(header: Header, taken: Collection[str | None]) -> list[str]:
    """Those with a few short values that repeat, other than marks."""
    found = [
        name
        for name in header.unknown(taken)
        if not ID_HINT.search(header.keys[name])
        and could_be_labels(header, name, taken)
        and _repeats(header, values := _values(header, name))
        and not holds_database_values(header, name)
        and not mostly(lambda item: len(item) > _LONGEST_CODE and is_identifier(item), _items(values))
        and not (mostly(is_mark, values, 0.2) and count_marks(header, name) is not None)
        and not (header.is_export and _has_only_dashes_for_blanks(header, name))
    ]
    # Names of people or companies repeat as well, but many of them occur only once.
    found = [name for name in found if _share_of_singles(_values(header, name)) <= _MOST_SINGLES] or found
    worded = [name for name in found if not mostly(is_number, _values(header, name))]
    found = worded or [
        name for name in found if not header.is_export or _could_be_numbered_labels(header, name)
    ]
    return [name for name in found if MINE.search(header.keys[name])] or found


def yes_no_columns(header: Header, taken: Collection[str | None]) -> list[str]:
    """Those that could each be a label with two values. In an export, only one that says what is relevant."""
    return [
        name
        for name in header.unknown(taken)
        if (RELEVANCE.search(header.keys[name]) or not header.is_export)
        and _has_yes_and_no(header, name)
        and could_be_labels(header, name, taken)
    ]


def holds_database_values(header: Header, name: str) -> bool:
    """Codes, or such facts as a legal status or a country."""
    values = header.sample(name)
    facts = [bool(_DATABASE_VALUE.fullmatch(name_key(item))) for item in _items(values)]
    return mostly(bool, facts, 0.6) or mostly(is_patent_code, values)


def could_be_labels(header: Header, name: str, taken: Collection[str | None]) -> bool:
    key = header.keys[name]
    is_other = DATABASE_FLAG.fullmatch(key) or NOTES.search(key) or BIBLIOGRAPHIC.search(key)
    if is_other or PREDICTION.search(key) or (DATABASE_CLASSES.search(key) and not MINE.search(key)):
        return False
    if header.is_field_tag(name):
        return False
    values = _values(header, name)
    if not mostly(lambda value: len(list_items(value)) <= _MOST_LABELS, values):
        return False
    if not mostly(lambda item: word_count(item) <= _MOST_WORDS, _items(values)):
        return False
    if any(mostly(kind, values) for kind in (is_date, is_link, _is_fraction)) or mostly(
        is_organisation, values, 0.5
    ):
        return False
    if mostly(is_patent_code, values) and not MINE.search(key):
        return False
    return not _are_kind_codes(header, name, taken)


def _could_be_numbered_labels(header: Header, name: str) -> bool:
    """An export's counts are never blank, and they thin out or skip numbers as they rise."""
    values = _values(header, name)
    if COUNT.search(header.keys[name]) or _share_of_singles(values) > _MOST_SINGLES:
        return False
    if header.share_filled(name) < 1:
        return True
    counts = Counter(map(whole_number, values))
    is_gapless = any(counts.keys() == {str(first + n) for n in range(len(counts))} for first in (0, 1))
    return is_gapless and min(counts.values()) > max(1, max(counts.values()) / _MOST_IMBALANCE)


def _has_yes_and_no(header: Header, name: str) -> bool:
    marks = count_marks(header, name)
    return bool(marks and marks[True] and marks[False] and marks.total() > 2)


def _has_only_dashes_for_blanks(header: Header, name: str) -> bool:
    """As a database writes them, while a person leaves cells empty."""
    blanks = {str(row.cells.get(name)) for row in header.rows[:_CELLS_SAMPLED] if not header.text(row, name)}
    return blanks == {DASH}


def _values(header: Header, name: str) -> list[str]:
    return list(islice(header.filled(name), _CELLS_SAMPLED))


def _items(values: list[str]) -> list[str]:
    parts = (part for value in values for item in list_items(value) for part in _BETWEEN_LABELS.split(item))
    return [item for part in parts if (item := part.strip())]


def _share_of_singles(values: list[str]) -> float:
    counts = Counter(_items(values))
    return sum(count == 1 for count in counts.values()) / (counts.total() or 1)


def _repeats(header: Header, values: list[str]) -> bool:
    items = _items(values)
    # Someone may only have begun to label an export.
    if header.is_export and len(values) < min(_FEW_CELLS, len(header.rows) / 2):
        return len(set(items)) < len(items)
    return len(set(values)) > 1 and len(set(items)) <= _MOST_DISTINCT * len(items)


def _is_fraction(value: str) -> bool:
    """Unlike a label such as `1.2` or `1.0`, a measurement has more digits."""
    return is_number(value) and (value.endswith("%") or len(value.partition(".")[2]) > 2)


def _are_kind_codes(header: Header, name: str, taken: Collection[str | None]) -> bool:
    """As is the `B2` of `US9833479B2`."""
    if not mostly(lambda value: bool(_KIND_CODE.fullmatch(value)), header.sample(name)):
        return False
    ends = [(row.cells, str(row.cells.get(name)).strip()) for row in header.rows[: header.sample_size]]
    return any(
        mostly(bool, [end and str(cells.get(other)).endswith(end) for cells, end in ends])
        for other in filter(None, taken)
    )
