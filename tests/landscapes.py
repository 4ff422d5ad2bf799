"""Random exports whose families are known, to count landscapes against."""

import random

HEADINGS = {"battery": "energy", "solar": "energy", "motor": "drive", "gearbox": "drive", "paint": None}
OFFICES = {"CN": "China", "US": "United States", "JP": "Japan"}


def random_export(seed=0, families=60, most_labels=2):
    """The rows, shuffled, and for each family what a landscape should make of it."""
    chance, rows, truths = random.Random(seed), [], []
    for number in range(families):
        labels = chance.sample(list(HEADINGS), chance.randint(0, most_labels))
        paths = [f"{HEADINGS[each]}##{each}" if HEADINGS[each] else each for each in labels]
        effects = chance.sample(["lighter", "cheaper", "safer"], chance.randint(0, 2))
        members = [
            (
                chance.choice(list(OFFICES)),
                chance.randint(2012, 2016),
                chance.sample("ABCDE", chance.randint(1, 2)),
            )
            for _ in range(chance.randint(1, 3))
        ]
        ids = [f"{office}{number + 1000}{place}A" for place, (office, _, _) in enumerate(members)]
        rows += [
            {
                "Publication number": own,
                "Title": f"Invention {number}",
                "Applicants": "; ".join(
                    chance.choice(["Firm {}, Inc.", "FIRM {} INC"]).format(n) for n in names
                ),
                "Application date": f"{year}-03-04",
                "Family ID": str(500_000 + number),
                "label": "; ".join(paths) or "(none fits)",
                "Gains": "; ".join(effects),
            }
            for own, (_, year, names) in zip(ids, members, strict=True)
        ]
        truths.append(
            {
                "ids": set(ids),
                "technologies": {each.replace("##", " > ") for each in paths}
                | {HEADINGS[each] for each in labels if HEADINGS[each]},
                "year": {str(min(year for _, year, _ in members))},
                "applicant": {name for _, _, names in members for name in names},
                "office": {OFFICES[office] for office, _, _ in members},
                "effect": set(effects),
            }
        )
    chance.shuffle(rows)
    return rows, truths


def families_in(truths, technology=None, by=None, value=None):
    """The true families of one cell. An applicant is known by its letter."""
    value = value[len("Firm ")] if by == "applicant" else value and value.rstrip("*")
    return [
        each
        for each in truths
        if (technology in each["technologies"] if technology else each["technologies"])
        and (not by or value in each[by])
    ]
