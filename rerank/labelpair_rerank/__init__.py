"""The cross-encoder that reranks candidates."""
