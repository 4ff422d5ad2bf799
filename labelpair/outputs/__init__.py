"""Where commands write. `rule.py` says what may be replaced; the others find the user's work in each kind."""
