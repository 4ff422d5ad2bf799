"""Finding wrong labels, for `audit`."""
