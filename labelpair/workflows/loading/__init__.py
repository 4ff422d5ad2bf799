"""From a user's files and an earlier model to checked training data."""
