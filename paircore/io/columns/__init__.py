"""Which column holds the id, the texts and the group."""
