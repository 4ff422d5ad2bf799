"""Fine-tuning methods, a file each. `pairtrain.objective` puts them together."""
