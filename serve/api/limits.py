"""The limits of a request, all above real use. `docs/server.md` lists them."""

MAX_BODY_BYTES = 16 * 2**20
MAX_BODY_SECONDS = 60
MAX_ITEMS = 4096
"""Documents, texts or inputs."""
MAX_BRACKETS = 500_000
"""Opening ones, in texts too. Each list or object takes far more time and memory than its bytes."""
MAX_RANK_FIELDS = 64
MAX_NESTING = 200
"""This is the JSON parser's own."""
