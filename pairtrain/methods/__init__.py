"""Fine-tuning methods. `pairtrain.objective` puts them together."""
