"""Label profiles, pair sampling and text templates."""
