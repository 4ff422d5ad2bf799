"""Training a cascade."""
