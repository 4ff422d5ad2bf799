"""What scorers compute from a text."""
