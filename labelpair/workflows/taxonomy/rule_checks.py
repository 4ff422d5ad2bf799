"""Warnings about rules and codes that the rows at hand show to be of no use."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

from labelpair.workflows.taxonomy.label_set import list_labels
from paircore.labels import Label, LabelSet
from paircore.progress import Progress
from paircore.records import Record
from paircore.rules.parser import parse_rule
from paircore.rules.tree import CODE_SCOPES, terms
from pairgen.rules.matcher import RuleMatcher

_NEARLY_ALL = 0.9
_FEWEST_FOR_A_SHARE = 10


def warn_of_rules(labels: LabelSet, records: Sequence[Record], progress: Progress) -> None:
    """`records` are the training rows and the pool."""
    own = [replace(each, keywords=(), parent="") for each in labels.by_id.values() if each.rule or each.codes]
    if not (own and records):
        return
    searched, rows = LabelSet(own), f"the {len(records):,} rows"
    matcher = RuleMatcher(searched)
    matches, has_codes = matcher.match(records), any(record.codes for record in records)
    if not has_codes and (coded := [label.id for label in own if _needs_codes(label)]):
        progress.warn(
            f"None of {rows} has an IPC or CPC code, so the codes of the {list_labels(coded)} match nothing. "
            "Export the patents with their codes, or take the codes out of the label table."
        )
    counts = matches.rule_in_text.sum(axis=0)
    if idle := list(compress(searched.ids, matcher.has_rule & (counts == 0))):
        progress.warn(
            f"The rule of the {list_labels(idle)} matches none of {rows}. Check its spelling and its fields, "
            "and that it is in the texts' language."
        )
    for label, count in zip(own, counts.tolist(), strict=True):
        if count >= _NEARLY_ALL * len(records) and len(records) >= _FEWEST_FOR_A_SHARE:
            progress.warn(
                f"The rule of the label {label.id!r} matches {count:,} of {rows}, so it says little. "
                "Narrow it with AND, and check any NOT that stands first or after OR."
            )
    if has_codes and (
        idle := list(compress(searched.ids, matcher.has_codes & ~matches.any_code.any(axis=0)))
    ):
        progress.warn(
            f"The codes of the {list_labels(idle)} match none of {rows}. Check them, or shorten them."
        )


def _needs_codes(label: Label) -> bool:
    used = [
        term
        for negated in (False, True)
        if label.rule
        for term in terms(parse_rule(label.rule), negated=negated)
    ]
    return bool(label.codes) or any(term.scope in CODE_SCOPES for term in used)
