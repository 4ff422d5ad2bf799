"""From label cells and a label table to a label set."""
