"""Rows from each text format and from Parquet."""
