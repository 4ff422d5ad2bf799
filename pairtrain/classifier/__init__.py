"""A fine-tuned classifier: frozen lower layers, and for each fold tuned upper ones and a head."""
