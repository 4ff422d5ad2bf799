"""Further training rows, made by rewriting the labelled ones."""
