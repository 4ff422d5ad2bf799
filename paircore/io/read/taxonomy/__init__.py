"""The parts of reading a label table: its columns, its cells and its levels."""
