"""A cascade in a model folder."""
