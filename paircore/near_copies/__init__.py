"""Finding texts that are copies or near copies of each other."""
