"""A patent landscape as a page or a workbook, in Chinese or English."""
