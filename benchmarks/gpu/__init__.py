"""Benchmarks of the GPU path, which need no download and no data."""
