"""The language of Boolean rules. `pairgen.rules` matches them against records."""
