"""The cross-encoder, and the cascade that joins it to recall."""
