"""Reading records and label tables, and writing predictions."""
