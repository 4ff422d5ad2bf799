"""Every setting: the schema, the presets, and loading them."""
