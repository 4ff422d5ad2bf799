"""A batch job that survives a kill, in one process or on Ray."""
