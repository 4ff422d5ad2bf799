"""The cascade that joins recall to the reranker."""
