"""Cross-validation, and comparing settings."""
