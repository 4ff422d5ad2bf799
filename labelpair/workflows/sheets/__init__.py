"""What `predict --keep-columns` must know of its inputs beside their texts."""
