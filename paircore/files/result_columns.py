"""The columns that `predict --keep-columns` adds to the user's own."""

PREFIX = "labelpair_"

LABELS = f"{PREFIX}labels"
NAMES = f"{PREFIX}names"
PATH = f"{PREFIX}path"
SCORE = f"{PREFIX}score"
RUNNER_UP = f"{PREFIX}runner_up"
CANDIDATES = f"{PREFIX}candidates"
EVIDENCE = f"{PREFIX}evidence"
REVIEW = f"{PREFIX}review"
CORRECTION = f"{PREFIX}correction"
REASON = f"{PREFIX}reason"

RESULT_COLUMNS = (LABELS, NAMES, PATH, SCORE, RUNNER_UP, CANDIDATES, EVIDENCE, REVIEW, CORRECTION, REASON)
