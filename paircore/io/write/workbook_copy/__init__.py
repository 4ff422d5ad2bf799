"""A copy of the user's workbook with the results added. Parts that need no change are copied as they are."""
