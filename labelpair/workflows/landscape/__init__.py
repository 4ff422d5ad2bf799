"""`landscape`: from a tagged sheet to counts of patent families."""
