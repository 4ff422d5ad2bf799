import pytest

from paircore.io.columns.results import find_facets


@pytest.mark.parametrize(
    ("names", "prefixes"),
    [
        ("text LABELPAIR_CORRECTION 功效_labels 功效_correction", ["labelpair", "功效"]),
        ("labelpair_2_labels labelpair_2_runner_up labelpair_pick", ["labelpair_2"]),
        ("Effect_final effect_CORRECTION", ["Effect"]),
        ("tech_final tech_level1 tech_labels manual_review manual_correction", []),
    ],
)
def test_facets_are_told_from_a_users_own_columns(names, prefixes):
    assert [each.prefix for each in find_facets(names.split())] == prefixes
