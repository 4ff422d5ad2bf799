"""Model folders, and writing files safely."""
