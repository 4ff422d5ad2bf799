"""Running a cascade over many rows."""
