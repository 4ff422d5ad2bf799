"""Records and label tables from files, DataFrames and lists."""
