"""Rows from a workbook."""
