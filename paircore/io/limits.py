"""The limits of input, all far above real use. `docs/reference/files.md` lists them."""

MAX_ROW_CHARACTERS = 10_000_000
MAX_JSON_ARRAY_CHARACTERS = 200_000_000
"""A file that is one JSON array can't be streamed."""
MAX_BYTES_TO_DETECT_ENCODING = 32 << 20
"""The detector holds them in memory, and their decoded text too."""
MAX_PARQUET_EXPANSION = 1_000
"""How many times its own size a file may unpack to. Real texts stay below 20."""
PARQUET_BYTES_ALWAYS_READ = 50_000_000
MAX_COLUMNS = 20_000
MAX_LINES_ABOVE_HEADER = 50
MAX_ROWS_BEFORE_COLUMN = 50_000
"""JSON rows may lack keys, so a needed column may show up this late."""
MAX_WORKBOOK_BYTES = 500_000_000
"""Unpacked. A sheet can't be streamed."""
MAX_SHEET_CELLS = 20_000_000
"""From A1 to the last row and column in use: the empty cells between them take memory too."""
